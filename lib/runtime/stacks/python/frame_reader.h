// Walks the Python frames of a thread, without the GIL.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "runtime/stacks/python/locations.h"
#include "runtime/stacks/python/memory.h"
#include "runtime/stacks/python/running_threads.h"

namespace gpuscope::runtime::python {

// Thread-safe. It takes no lock, and allocates nothing once it is made. Both walks fill in `frames`
// from the innermost on, and return how many they found.
class FrameReader {
 public:
  FrameReader(size_t cache_bytes, NameRegistry& registry) : locations_(cache_bytes, registry) {}

  // The calling thread's frames cannot change while it is in native code, whoever holds the GIL.
  size_t ReadOwn(absl::Span<events::Frame> frames);

  // The thread runs on meanwhile, so the result is now and then a mixture of two stacks.
  size_t ReadOther(const RunningThread& thread, CopiedMemory& memory,
                   absl::Span<events::Frame> frames);

  // Those on which ReadOwn has found frames.
  const RunningThreads& threads() const { return threads_; }

 private:
  // Empty if something on the way is not what it should be.
  template <class Memory>
  std::optional<size_t> Walk(const Interpreter& python, const Layout& layout,
                             uintptr_t thread_state, uintptr_t thread_id, Memory& memory,
                             absl::Span<events::Frame> frames);
  template <size_t kLayout>
  std::optional<size_t> WalkTrusted(const Interpreter& python, uintptr_t thread_state,
                                    uintptr_t thread_id, absl::Span<events::Frame> frames);

  // A vendor may have patched the interpreter, so the first walks test each address before use.
  static constexpr int kCheckedWalks = 16;

  Locations locations_;
  RunningThreads threads_;
  std::atomic<int> checked_walks_{0};
};

}  // namespace gpuscope::runtime::python
