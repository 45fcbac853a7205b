// A set of CUDA devices that fits in one atomic word.
#pragma once

#include <cstdint>

namespace gpuscope::runtime {

// A bit for each CUDA ordinal.
using DeviceSet = uint64_t;
inline constexpr uint32_t kDevicesInSet = 64;

inline DeviceSet OnlyDevice(uint32_t ordinal) {
  return ordinal < kDevicesInSet ? DeviceSet{1} << ordinal : 0;
}

}  // namespace gpuscope::runtime
