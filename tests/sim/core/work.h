// The operations that a stream or a graph can hold, and how long each takes.
#pragma once

#include <cupti_activity.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "core/api_call.h"
#include "core/clock.h"

namespace sim {

struct Device;
struct Function;
class Transaction;

struct Kernel {
  Function* function = nullptr;
  dim3 grid;
  dim3 block;
  uint32_t shared_bytes = 0;
  bool cooperative = false;
  uint64_t duration_ns = 0;
};

// Where the rows of a copy lie.
struct Place {
  uintptr_t address = 0;
  uint64_t pitch_bytes = 0;
  CUpti_ActivityMemoryKind kind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  Device* device = nullptr;  // Null for host memory.
};

struct Copy {
  Place to;
  Place from;
  uint64_t width_bytes = 0;
  uint64_t rows = 1;
  bool async = false;
  // Owns the source, if it had to be copied before the call returned.
  std::shared_ptr<std::vector<uint8_t>> staged = nullptr;
};

struct Fill {
  Place to;
  uint64_t bytes = 0;
  uint8_t value = 0;
  bool async = false;
};

struct HostCall {
  std::function<void()> function;
};

using Work = std::variant<Kernel, Copy, Fill, HostCall>;

inline constexpr uint16_t kRegistersPerThread = 32;

// The time between the end of one operation and the start of one that was waiting for it.
inline constexpr uint64_t kGapNs = 500;

// Checks the launch shape. A kernel with "spin" in its name lasts as long as `arguments[0]` says.
Kernel MakeKernel(const void* function, dim3 grid, dim3 block, uint32_t shared_bytes,
                  void** arguments);

// The driver's own streams have ids from here on, and no STREAM record.
inline constexpr uint32_t kFirstInternalStreamId = 1'000'000;

struct Placement {
  Call call;  // The one that issued the work.
  Device* device = nullptr;
  uint32_t stream_id = 0;
  uint64_t start_ns = 0;
  uint64_t node_id = 0;  // 0 outside graphs.
};

// Reports the work, moves its bytes, and returns the machine time at which it ends. Host
// functions go to IssueHostCall instead.
uint64_t Execute(Transaction& machine, const Work& work, const Placement& placement);

}  // namespace sim
