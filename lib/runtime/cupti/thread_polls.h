// Finds the waits among one thread's polls of events and streams.
//
// A wait runs from the first poll that found a handle unfinished to the poll that finds that handle
// done. Polls of other handles may lie in between, as when a loop watches several events.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace gpuscope::runtime {

// Trivial to construct, so that it can be thread-local; it must start zeroed. It is kept small,
// since a library that is loaded late gets little thread-local memory.
class ThreadPolls {
 public:
  struct Wait {
    uint64_t start_ticks;
    uint32_t polls;
  };

  void NoteUnfinished(uintptr_t handle, uint64_t start_ticks) {
    if (Find(handle) == nullptr) {
      // With no room, the newest gives way. The oldest are those of the longest wait.
      if (pending_count_ < kMaxPending) ++pending_count_;
      pending_[pending_count_ - 1] = {handle, start_ticks, polls_};
    }
    ++polls_;
  }

  // Returns the wait that this poll ends, if any. Waits never overlap, so it ends all the others.
  std::optional<Wait> NoteDone(uintptr_t handle) {
    ++polls_;
    const Pending* const pending = Find(handle);
    if (pending == nullptr) return std::nullopt;
    Forget();
    return Wait{pending->start_ticks, polls_ - pending->earlier_polls};
  }

  // The thread has turned to something else.
  void Forget() { pending_count_ = 0; }

 private:
  static constexpr size_t kMaxPending = 4;

  struct Pending {
    uintptr_t handle;
    uint64_t start_ticks;
    uint32_t earlier_polls;
  };

  const Pending* Find(uintptr_t handle) const {
    for (size_t i = 0; i < pending_count_; ++i) {
      if (pending_[i].handle == handle) return &pending_[i];
    }
    return nullptr;
  }

  Pending pending_[kMaxPending];
  uint32_t pending_count_;
  uint32_t polls_;  // may wrap around
};

}  // namespace gpuscope::runtime
