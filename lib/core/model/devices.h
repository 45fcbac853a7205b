// Finds the devices that a program used.
#pragma once

#include <cstdint>

#include "absl/container/btree_set.h"
#include "core/format/records.h"

namespace gpuscope::model {

// The devices that were given an operation, finished or not, and both ends of each copy between
// devices.
absl::btree_set<uint32_t> ActiveDevices(const format::Records& records);

}  // namespace gpuscope::model
