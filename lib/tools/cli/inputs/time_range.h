// --from and --to.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "core/model/trace.h"

namespace gpuscope::cli {

struct TimeRange {
  // Each is a duration from the start, as typed, or empty for no limit.
  static absl::StatusOr<TimeRange> Parse(const std::string& from, const std::string& to);

  // On the clock of traces that cover `extent`. An error if it begins after them.
  absl::StatusOr<model::Window> Within(format::Interval extent) const;

  int64_t from_ns = 0;
  int64_t to_ns = format::kMaxTimeNs;
};

}  // namespace gpuscope::cli
