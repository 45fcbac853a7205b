// Keeps libunwind away from the loader's lock.
//
// dl_iterate_phdr takes that lock to list every module, though libunwind needs only the one that it
// is stepping from. The linker sends a static libunwind's calls here.
#include <link.h>

#include <optional>
#include <utility>

#include "runtime/stacks/loaded_modules.h"
#include "runtime/stacks/unwinder.h"

using ModuleVisitor = int(dl_phdr_info*, size_t, void*);

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __real_dl_iterate_phdr(ModuleVisitor* visit, void* data);

extern "C" int __wrap_dl_iterate_phdr(ModuleVisitor* visit, void* data) {
  // Cleared meanwhile, since with an old C library ModuleAt comes here itself.
  uintptr_t& being_unwound = gpuscope::runtime::AddressBeingUnwound();
  const uintptr_t address = std::exchange(being_unwound, 0);
  if (address == 0) return __real_dl_iterate_phdr(visit, data);
  std::optional<dl_phdr_info> module = gpuscope::runtime::ModuleAt(address);
  being_unwound = address;
  return module ? visit(&*module, sizeof *module, data) : 0;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
