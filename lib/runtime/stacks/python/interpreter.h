// Finds the CPython that the host runs, if it runs one. The library does not link libpython, and
// calls only functions that need no GIL.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "runtime/stacks/python/layout.h"
#include "runtime/stacks/unwinder.h"

namespace gpuscope::runtime::python {

// Never destroyed, and shared with forked children.
struct Interpreter {
  // Whether its frames may be read. The members after `problem` are valid only if so.
  bool IsReadable() const { return problem.load(std::memory_order_relaxed) == nullptr; }
  // For a build whose objects turn out to be elsewhere than its version says. Allocates nothing.
  void GiveUp();

  std::string version;  // such as "3.12.4"
  std::atomic<const char*> problem{nullptr};

  Layout layout{};
  uintptr_t code_type = 0;
  uintptr_t string_type = 0;
  AddressRange evaluation_loop;
  AddressRange runtime_state;  // which holds the GIL
  void* (*this_thread_state)() = nullptr;
  int (*is_finalizing)() = nullptr;
};

// Looks among the global symbols, or in the loaded library at `path`, unless an interpreter is
// known already. It takes the loader's lock, so it is not for the callback of a CUDA call.
void LookForInterpreter(const char* path = nullptr);

// Null until one has been found.
Interpreter* FoundInterpreter();

// Prints, once, why the interpreter's frames are not read, if they are not.
void NoticeProblem();

}  // namespace gpuscope::runtime::python
