#include <dlfcn.h>

#include <thread>

#include "programs/scenario.h"

// Argument: the plugin. It is unloaded before its records are read, and before its thread exits.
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
