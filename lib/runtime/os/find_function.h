// A typed dlsym that leaves no error behind.
#pragma once

#include <dlfcn.h>

namespace gpuscope::runtime {

// Returns false, and leaves `function` null, if there is no `library` or it lacks `name`.
template <class Function>
bool FindFunction(void* library, const char* name, Function*& function) {
  function = library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
  // The host's next dlerror must not report our failure.
  if (function == nullptr) dlerror();
  return function != nullptr;
}

}  // namespace gpuscope::runtime
