// CUPTI's releases, and the published defects that matter to a process which traces for long.
#pragma once

#include <cstdint>

namespace gpuscope::cuda_api {

// Values of cuptiGetVersion.
inline constexpr uint32_t kCupti12_1 = 18;
inline constexpr uint32_t kCupti12_2 = 20;        // reports its own fatal errors
inline constexpr uint32_t kCupti12_3 = 21;        // can keep a buffer for each thread
inline constexpr uint32_t kCupti12_5 = 23;        // switches single calls on and off
inline constexpr uint32_t kCupti12_6 = 24;        // traces whole graphs without crashing
inline constexpr uint32_t kCupti12_8 = 26;        // one copy record can stand for a batch
inline constexpr uint32_t kCupti12_9 = 27;        // survives being refused a buffer
inline constexpr uint32_t kCupti13_0 = 130000;    // event records need no device timestamps
inline constexpr uint32_t kCupti13_0_1 = 130001;  // kernel tracing can be disabled without deadlock
inline constexpr uint32_t kCupti13_1_1 = 130101;  // graph launches keep their ids after a pause
inline constexpr uint32_t kCupti13_2 = 130200;
inline constexpr uint32_t kCupti13_3 = 130300;    // copy and fill nodes no longer leak
inline constexpr uint32_t kCupti13_4_1 = 130401;  // long traces and hardware tracing no longer leak
inline constexpr uint32_t kFirstUntestedCupti = 130600;

struct CuptiDefect {
  uint32_t first_version;
  uint32_t fixed_in;
  const char* message;  // a sentence without its full stop

  constexpr bool Affects(uint32_t version) const {
    return first_version <= version && version < fixed_in;
  }
};

// Flight mode and the doctor warn of these.
inline constexpr CuptiDefect kLongTraceDefects[] = {
    {0, kCupti13_4_1, "CUPTI before 13.4 Update 1 can use ever more host memory in a long trace"},
    {kCupti13_2, kCupti13_3, "CUPTI 13.2 can slow down as it is called again and again"},
};

// The library flushes in the background, so it refuses hardware tracing on these releases.
inline constexpr CuptiDefect kHardwareTraceDefect = {
    0, kCupti13_4_1, "CUPTI before 13.4 Update 1 leaks memory with it, and can corrupt the heap"};

}  // namespace gpuscope::cuda_api
