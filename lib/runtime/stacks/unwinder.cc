#include "runtime/stacks/unwinder.h"

#include <sys/syscall.h>
#include <unistd.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <atomic>
#include <cerrno>

#include "absl/base/attributes.h"
#include "core/base/host_guards.h"

// The private copy of libunwind calls this in place of pipe2; see AccessMemory.
extern "C" int RefuseUnwinderPipe(int* /*ends*/, int /*flags*/) {
  errno = ENOSYS;
  return -1;
}

namespace gpuscope::runtime {
namespace {

// Probes with an invalid sigprocmask request. The kernel reads the eight bytes of the mask first,
// so it gives EFAULT if they are unreadable and EINVAL otherwise.
bool IsReadable(uintptr_t address) {
  constexpr int kNoSuchRequest = -1;
  return address != 0 &&
         syscall(SYS_rt_sigprocmask, kNoSuchRequest, address, nullptr, sizeof(uint64_t)) == -1 &&
         errno == EINVAL;
}

// Replaces libunwind's accessor, which tests an address by writing from it to a pipe. That one goes
// on using and closing the pipe's descriptors after the host has closed them and reused their
// numbers.
ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS int AccessMemory(unw_addr_space_t /*space*/, unw_word_t address,
                                                    unw_word_t* value, int writes, void* /*arg*/) {
  if (address % alignof(unw_word_t) != 0 || !IsReadable(address)) return -UNW_EINVAL;
  auto* const word = reinterpret_cast<unw_word_t*>(address);
  if (writes != 0) {
    *word = *value;
  } else {
    *value = *word;
  }
  return 0;
}

void Prepare(uint64_t unloads) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { unw_get_accessors(unw_local_addr_space)->access_mem = AccessMemory; });
  // Another module may now lie where an unloaded one did.
  static std::atomic<uint64_t> flushed_at_unloads{0};
  if (flushed_at_unloads == unloads) return;
  unw_flush_cache(unw_local_addr_space, 0, 0);
  flushed_at_unloads = unloads;
}

const uintptr_t* SlotOfReturnAddress(unw_cursor_t& cursor) {
#ifdef __aarch64__
  constexpr int kRegister = UNW_AARCH64_X30;
#else
  constexpr int kRegister = UNW_REG_IP;
#endif
  unw_save_loc_t place{};
  const bool in_memory =
      unw_get_save_loc(&cursor, kRegister, &place) == 0 && place.type == UNW_SLT_MEMORY;
  return in_memory ? reinterpret_cast<const uintptr_t*>(place.u.addr) : nullptr;
}

}  // namespace

// Not unw_backtrace: it keeps 256 KiB for each thread, and cannot forget an unloaded module.
size_t Unwind(const void* anchor, uint64_t unloads, absl::Span<RawFrame> frames) {
  // A signal handler that unwound too would wait for a lock that its own thread holds.
  const base::BlockSignals block_signals;
  Prepare(unloads);
  unw_context_t context;
  unw_cursor_t cursor;
  if (unw_getcontext(&context) != 0 || unw_init_local(&cursor, &context) != 0) return 0;
  size_t depth = 0;
  // Faulty unwind tables can lead round in a circle.
  for (size_t steps = 0; steps < 2 * frames.size() && depth < frames.size(); ++steps) {
    unw_word_t address = 0;
    if (unw_step(&cursor) <= 0 || unw_get_reg(&cursor, UNW_REG_IP, &address) != 0) break;
    const uintptr_t* const slot = SlotOfReturnAddress(cursor);
    if (depth > 0 || slot >= anchor) frames[depth++] = {address, slot};
  }
  return depth;
}

}  // namespace gpuscope::runtime
