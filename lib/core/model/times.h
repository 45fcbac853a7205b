// Measures and shifts the timestamps of all the rows of a trace.
#pragma once

#include <cstdint>
#include <optional>

#include "core/format/records.h"

namespace gpuscope::model {

// From the earliest time in any row to the latest.
std::optional<format::Interval> ExtentOf(const format::Records& records);

// `time_ns + offset_ns`, clamped to [0, kMaxTimeNs].
int64_t ShiftedTime(int64_t time_ns, int64_t offset_ns);

// Shifts every timestamp, with the same clamping. Durations stay as they are.
void ShiftTimes(format::Records& records, int64_t offset_ns);

}  // namespace gpuscope::model
