// The limit on the devices of one process, which applies to every kind of trace file.
#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "core/format/records.h"

namespace gpuscope::import {

// Thousands of times what a machine has. Each device costs a row in several tables of a report, and
// several tracks in an export.
inline constexpr size_t kMaxDevices = 65536;

absl::Status TooManyDevices();
absl::Status CheckDeviceCount(const pb::State& state, const format::Records& records);

}  // namespace gpuscope::import
