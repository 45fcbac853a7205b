#include "runtime/stacks/python/host_calls.h"

#include <dlfcn.h>

#include "runtime/os/find_function.h"

namespace gpuscope::runtime::python {
namespace {

template <class Symbol>
bool FindGlobal(const char* name, Symbol*& symbol) {
  return FindFunction(dlopen(nullptr, RTLD_LAZY), name, symbol);
}

bool IsRunning() {
  int (*is_initialized)() = nullptr;
  return FindGlobal("Py_IsInitialized", is_initialized) && is_initialized() != 0;
}

struct ImportCalls {
  void* (*import_module)(const char*) = nullptr;
  void (*release)(void*) = nullptr;
  int (*error_matches)(void*) = nullptr;
  void (*clear_error)() = nullptr;
  void** exception_type = nullptr;
} import_calls;

// Runs with the GIL. A KeyboardInterrupt or a SystemExit is the program's, and is passed on.
int ImportPackage(void* /*unused*/) {
  if (void* const package = import_calls.import_module("gpuscope")) {
    import_calls.release(package);
    return 0;
  }
  if (import_calls.error_matches(*import_calls.exception_type) == 0) return -1;
  import_calls.clear_error();
  return 0;
}

}  // namespace

bool HoldsGil() {
  int (*holds_gil)() = nullptr;
  return IsRunning() && FindGlobal("PyGILState_Check", holds_gil) && holds_gil() != 0;
}

void ImportPackageSoon() {
  int (*add_pending_call)(int (*)(void*), void*) = nullptr;
  if (IsRunning() && FindGlobal("Py_AddPendingCall", add_pending_call) &&
      FindGlobal("PyImport_ImportModule", import_calls.import_module) &&
      FindGlobal("Py_DecRef", import_calls.release) &&
      FindGlobal("PyErr_ExceptionMatches", import_calls.error_matches) &&
      FindGlobal("PyErr_Clear", import_calls.clear_error) &&
      FindGlobal("PyExc_Exception", import_calls.exception_type)) {
    add_pending_call(ImportPackage, nullptr);
  }
}

}  // namespace gpuscope::runtime::python
