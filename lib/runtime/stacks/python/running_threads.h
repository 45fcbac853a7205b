// The Python threads that most recently made a CUDA call that took a stack.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "absl/container/inlined_vector.h"

namespace gpuscope::runtime::python {

struct RunningThread {
  uint32_t thread;      // as in the trace
  uintptr_t state;      // its PyThreadState, which may have been freed since
  uintptr_t python_id;  // what that state holds as long as it is this thread's
};

// Lock-free. While a slot changes hands, a reader may see parts of two threads.
class RunningThreads {
 public:
  static constexpr size_t kMaxCount = 8;
  using List = absl::InlinedVector<RunningThread, kMaxCount>;

  void NoteCallingThread(uintptr_t state, uintptr_t python_id);
  // `since_ns` is monotonic.
  List SeenSince(int64_t since_ns) const;

 private:
  struct alignas(64) Slot {
    std::atomic<uint32_t> thread{0};
    std::atomic<uintptr_t> state{0};
    std::atomic<uintptr_t> python_id{0};
    std::atomic<int64_t> seen_ns{0};
  };

  std::array<Slot, kMaxCount> slots_;
};

}  // namespace gpuscope::runtime::python
