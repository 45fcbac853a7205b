// Hosts that load the library late, through a plugin whose path is the first argument.
#include <cupti.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

namespace {

void InPluginScope(const char* name, void (*work)()) {
  void* const plugin = dlopen(Argument(0).c_str(), RTLD_NOW);
  Require(plugin != nullptr, "the plugin loads");
  reinterpret_cast<void (*)(const char*, void (*)())>(dlsym(plugin, "RunInScope"))(name, work);
}

template <int kKernels>
void SpinAndWait() {
  for (int i = 0; i < kKernels; ++i) Spin(1000);
  Check(cudaDeviceSynchronize());
}

std::vector<std::string> Variables() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);
  return variables;
}

}  // namespace

// As Python does: it has threads by the time it imports anything, and starts CUDA later.
SCENARIO(loaded_beside_threads) {
  std::thread([] {
    while (std::getenv("NO_SUCH_VARIABLE") == nullptr) SleepMs(0);
  }).detach();
  const std::vector<std::string> before = Variables();
  InPluginScope("late", SpinAndWait<5>);
  Require(Variables() == before, "the environment is unchanged");
}

SCENARIO(loaded_after_cuda) {
  SpinAndWait<5>();
  InPluginScope("late", SpinAndWait<5>);
  SleepMs(200);  // for a sample of memory
}

// Uses the activity API without subscribing, as some profilers do. CUPTI still has its buffer when
// the library attaches.
SCENARIO(earlier_cupti_client) {
  alignas(8) static uint8_t buffer[1 << 16];
  void* const cupti = dlopen(std::getenv("GPUSCOPE_CUPTI"), RTLD_NOW);
  Require(cupti != nullptr, "CUPTI opens");
  reinterpret_cast<decltype(&cuptiActivityRegisterCallbacks)>(
      dlsym(cupti, "cuptiActivityRegisterCallbacks"))(
      [](uint8_t** data, size_t* bytes, size_t* max_records) {
        *data = buffer;
        *bytes = sizeof buffer;
        *max_records = 0;
      },
      [](CUcontext, uint32_t, uint8_t*, size_t, size_t) {});
  reinterpret_cast<decltype(&cuptiActivityEnable)>(dlsym(cupti, "cuptiActivityEnable"))(
      CUPTI_ACTIVITY_KIND_DEVICE);
  Check(cudaFree(nullptr));
  InPluginScope("filling", SpinAndWait<1000>);
  InPluginScope("late", SpinAndWait<5>);
}

// The plugin is unloaded before its records are read, and before its thread exits.
SCENARIO(loads_and_unloads_plugin) {
  std::thread([] {
    for (int i = 0; i < 20; ++i) {
      void* const plugin = dlopen(Argument(0).c_str(), RTLD_NOW);
      Require(plugin != nullptr, "the plugin loads");
      reinterpret_cast<void (*)()>(dlsym(plugin, "RunPlugin"))();
      dlclose(plugin);
      Require(dlopen(Argument(0).c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr, "the plugin unloads");
    }
  }).join();
}
