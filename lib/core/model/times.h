// The times of a trace's rows, taken all together.
#pragma once

#include <cstdint>
#include <optional>

#include "core/format/records.h"

namespace gpuscope::model {

// From the earliest time in any row to the latest.
std::optional<format::Interval> ExtentOf(const format::Records& records);

// The time moved by `offset_ns`, but no further than the clock's range.
int64_t Shifted(int64_t time_ns, int64_t offset_ns);

// Moves every time so. Durations stay.
void ShiftTimes(format::Records& records, int64_t offset_ns);

}  // namespace gpuscope::model
