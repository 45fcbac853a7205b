// Records a loss as a row, so that the trace shows when data went missing.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/loss.h"
#include "core/format/records.h"

namespace gpuscope::format {

// A count of 0 adds no row.
inline void AddLoss(Records& records, base::Loss loss, uint64_t count, int64_t from_ns,
                    int64_t to_ns) {
  if (count == 0) return;
  records.losses.push_back({{from_ns, std::max(to_ns - from_ns, int64_t{0})},
                            count,
                            records.strings.Intern(base::LossName(loss))});
}

}  // namespace gpuscope::format
