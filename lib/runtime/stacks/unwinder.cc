#include "runtime/stacks/unwinder.h"

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <cerrno>

#include "absl/base/attributes.h"
#include "core/base/host_guards.h"
#include "runtime/stacks/loaded_modules.h"

// The private copy of libunwind calls this in place of pipe2; see AccessMemory.
extern "C" int RefuseUnwinderPipe(int* /*ends*/, int /*flags*/) {
  errno = ENOSYS;
  return -1;
}

namespace gpuscope::runtime {
namespace {

__thread uintptr_t stepping_from __attribute__((tls_model("initial-exec")));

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

void Prepare() {
  unw_get_accessors(unw_local_addr_space)->access_mem = AccessMemory;
  // Its cache goes by address, and another module may come to lie where an unloaded one did.
  unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_NONE);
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
size_t Unwind(const void* anchor, AddressRange last, absl::Span<RawFrame> frames) {
  // A signal handler that unwound too would wait for a lock that its own thread holds.
  const base::BlockSignals block_signals;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, Prepare);
  unw_context_t context;
  unw_cursor_t cursor;
  if (unw_getcontext(&context) != 0 || unw_init_local(&cursor, &context) != 0) return 0;
  size_t depth = 0;
  unw_word_t address = 0;
  unw_get_reg(&cursor, UNW_REG_IP, &address);
  // Faulty unwind tables can lead round in a circle.
  for (size_t steps = 0; steps < 2 * frames.size() && depth < frames.size(); ++steps) {
    stepping_from = address - 1;
    if (unw_step(&cursor) <= 0 || unw_get_reg(&cursor, UNW_REG_IP, &address) != 0) break;
    const uintptr_t* const slot = SlotOfReturnAddress(cursor);
    if (depth > 0 || slot >= anchor) frames[depth++] = {address, slot};
    if (last.Contains(address)) break;
  }
  stepping_from = 0;
  return depth;
}

uintptr_t& AddressBeingUnwound() { return stepping_from; }

}  // namespace gpuscope::runtime
