// Parses the options --from and --to, and turns them into a window on the traces' clock.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "core/model/trace.h"

namespace gpuscope::cli {

struct TimeRange {
  // Each is a duration from the start, as typed, or empty for no limit.
  static absl::StatusOr<TimeRange> Parse(const std::string& from, const std::string& to);

  // The window for traces that together cover `extent`. Fails if --from is past their end.
  absl::StatusOr<model::Window> ToWindow(format::Interval extent) const;

  int64_t from_ns = 0;
  int64_t to_ns = format::kMaxTimeNs;
};

}  // namespace gpuscope::cli
