// The CUPTI release being imitated.
#pragma once

#include <cupti_activity.h>

#include <cstddef>
#include <cstdint>

namespace sim {

// What cuptiGetVersion reports for each. 12.9 and 13.0 are their Update 1.
inline constexpr uint32_t kCupti12_1 = 18;
inline constexpr uint32_t kCupti12_6 = 24;
inline constexpr uint32_t kCupti12_8 = 26;
inline constexpr uint32_t kCupti12_9 = 28;
inline constexpr uint32_t kCupti13_0 = 130001;
inline constexpr uint32_t kCupti13_2 = 130200;

// Such as "12.1". It is all that differs between the builds of the library.
extern const char kBuiltRelease[];

uint32_t Version();

// 0 for a kind that the simulator does not produce.
size_t RecordSize(CUpti_ActivityKind kind);

}  // namespace sim
