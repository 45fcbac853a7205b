// Detects a thread whose calls all have the same correlation id. CUPTI 13.0 to 13.2 can leave a
// thread so when some client switches driver calls off. All its GPU work would be charged to the
// first of those calls.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "core/format/records.h"

namespace gpuscope::runtime {

class StuckIds {
 public:
  // Where the rows of one buffer begin.
  struct FirstRows {
    size_t call, operation, sync;
  };

  // Clears stuck ids in the rows from `first` on. Returns how many operations lost their id.
  uint64_t Remove(format::Records& records, const FirstRows& first);

 private:
  void Find(const format::Records& records, size_t first_call);

  absl::flat_hash_set<uint64_t> ids_;
};

}  // namespace gpuscope::runtime
