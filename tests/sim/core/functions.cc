#include "core/functions.h"

#include <pthread.h>

#include <mutex>
#include <unordered_map>

namespace sim {
namespace {

struct Functions {
  std::mutex mutex;
  std::unordered_map<std::string, Function> by_name;
  std::unordered_map<const void*, Function*> by_handle;
};

Functions& GetFunctions() {
  static Functions* const functions = [] {
    // A forked child may load a library that registers kernels, so it must find the lock free.
    const auto unlock = [] { GetFunctions().mutex.unlock(); };
    pthread_atfork([] { GetFunctions().mutex.lock(); }, unlock, unlock);
    return new Functions;
  }();
  return *functions;
}

}  // namespace

Function* RegisterFunction(const std::string& name, const void* host_stub) {
  Functions& functions = GetFunctions();
  const std::lock_guard lock(functions.mutex);
  const auto [entry, is_new] = functions.by_name.try_emplace(name);
  Function* function = &entry->second;
  if (is_new) function->name = name;
  functions.by_handle[function] = function;
  if (host_stub != nullptr) functions.by_handle[host_stub] = function;
  return function;
}

Function* FindFunction(const void* handle) {
  if (handle == nullptr) return nullptr;
  Functions& functions = GetFunctions();
  const std::lock_guard lock(functions.mutex);
  const auto found = functions.by_handle.find(handle);
  return found != functions.by_handle.end() ? found->second : nullptr;
}

}  // namespace sim
