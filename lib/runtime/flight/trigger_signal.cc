#include "runtime/flight/trigger_signal.h"

#include <array>
#include <atomic>
#include <csignal>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/base/clock.h"
#include "core/base/notice.h"

namespace gpuscope::runtime {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

// Each of the host's handlers gets a wrapper of its own, which calls that handler and no other. A
// host that saves our wrapper, and later calls or restores it, therefore reaches the same handler
// as it would without us.
struct HostHandler {
  void (*plain)(int);
  Handler with_info;
};
constexpr size_t kSlots = 32;
// Each is set before its slot's wrapper is installed, and never changed.
std::array<HostHandler, kSlots> host_handlers;
std::atomic<size_t> slots_used{0};
std::atomic<uint64_t> signal_ticks{0};

// The call of the host's handler that this thread is in, or left by longjmp.
struct ChainedCall {
  size_t slot;
  const void* context;
  uintptr_t frame;
};
__thread ChainedCall chained_call __attribute__((tls_model("initial-exec")));

__attribute__((noinline)) void Handle(size_t slot, int signal, siginfo_t* info, void* context) {
  uint64_t none = 0;
  signal_ticks.compare_exchange_strong(none, base::Ticks());
  if (slot >= slots_used) return;
  // A host that installs its handler twice gets our wrapper back as the previous handler, and may
  // call it from its own. Stop there, or the two would call each other for ever.
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (chained_call.slot == slot && chained_call.context == context && frame < chained_call.frame)
    return;
  const ChainedCall outer = std::exchange(chained_call, {slot, context, frame});
  const HostHandler& host = host_handlers[slot];
  if (host.with_info != nullptr) host.with_info(signal, info, context);
  if (host.plain != nullptr) host.plain(signal);
  chained_call = outer;
}

template <size_t... kSlot>
constexpr std::array<Handler, kSlots> MakeHandlers(std::index_sequence<kSlot...> /*slots*/) {
  return {
      [](int signal, siginfo_t* info, void* context) { Handle(kSlot, signal, info, context); }...};
}
constexpr std::array<Handler, kSlots> kHandlers = MakeHandlers(std::make_index_sequence<kSlots>());

bool IsHandled(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

// kSlots if none is left.
size_t SlotFor(const struct sigaction& action) {
  HostHandler host{};
  if (IsHandled(action) && (action.sa_flags & SA_SIGINFO) != 0) {
    host.with_info = action.sa_sigaction;
  } else if (IsHandled(action)) {
    host.plain = action.sa_handler;
  }
  const size_t used = slots_used;
  for (size_t slot = 0; slot < used; ++slot) {
    const HostHandler& known = host_handlers[slot];
    if (known.plain == host.plain && known.with_info == host.with_info) return slot;
  }
  if (used < kSlots) {
    host_handlers[used] = host;
    ++slots_used;
  }
  return used;
}

}  // namespace

void WatchSignal(int signal) {
  struct sigaction found {};
  if (sigaction(signal, nullptr, &found) != 0) return;
  if (absl::c_linear_search(kHandlers, found.sa_sigaction)) return;
  // A handler would become the default action in every program that the host runs, whereas
  // "ignored" is inherited.
  if (found.sa_handler == SIG_IGN) {
    if (static bool warned = false; !std::exchange(warned, true)) {
      base::Notice(
          "GPUSCOPE_TRIGGER: the program ignores the signal, so it saves nothing; choose another");
    }
    return;
  }
  const size_t slot = SlotFor(found);
  if (slot == kSlots) {
    static bool warned = false;
    if (std::exchange(warned, true)) return;
    return base::Notice("the program has too many handlers for the signal; it may save nothing");
  }
  struct sigaction ours = found;
  ours.sa_sigaction = kHandlers[slot];
  ours.sa_flags = SA_SIGINFO | (IsHandled(found) ? found.sa_flags : SA_RESTART | SA_ONSTACK);
  struct sigaction replaced {};
  // If the host installed another handler meanwhile, put that back; the next call wraps it.
  if (sigaction(signal, &ours, &replaced) == 0 && replaced.sa_handler != found.sa_handler) {
    sigaction(signal, &replaced, nullptr);
  }
}

uint64_t TakeSignalTicks() { return signal_ticks.exchange(0); }

}  // namespace gpuscope::runtime
