#include "runtime/stacks/python/running_threads.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "absl/algorithm/container.h"
#include "core/base/clock.h"

namespace gpuscope::runtime::python {
namespace {

// A forked child has another list, and its thread another id.
struct KnownId {
  const RunningThreads* list;
  uint32_t thread;
};
__thread KnownId known_id __attribute__((tls_model("initial-exec")));

}  // namespace

void RunningThreads::NoteCallingThread(uintptr_t state, uintptr_t python_id) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  if (known_id.list != this) known_id = {this, static_cast<uint32_t>(syscall(SYS_gettid))};
  auto* slot = absl::c_find_if(slots_, [](const Slot& s) { return s.thread == known_id.thread; });
  if (slot == slots_.end()) {
    slot = absl::c_min_element(slots_,
                               [](const Slot& a, const Slot& b) { return a.seen_ns < b.seen_ns; });
  }
  slot->thread.store(known_id.thread, kRelaxed);
  slot->state.store(state, kRelaxed);
  slot->python_id.store(python_id, kRelaxed);
  slot->seen_ns.store(base::MonotonicNs(), kRelaxed);
}

RunningThreads::List RunningThreads::SeenSince(int64_t since_ns) const {
  List list;
  for (const Slot& slot : slots_) {
    if (slot.thread != 0 && slot.seen_ns >= since_ns)
      list.push_back({slot.thread, slot.state, slot.python_id});
  }
  return list;
}

}  // namespace gpuscope::runtime::python
