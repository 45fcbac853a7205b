// gpuscope record -- cupti_replay FILE: plays a recording to the library, with no driver at all.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "hardware/recording/player.h"

namespace {

// As the driver does when CUDA starts.
void Inject(const char* path) {
  Dl_info player_library{};
  dladdr(reinterpret_cast<void*>(&player::Play), &player_library);
  setenv("GPUSCOPE_CUPTI", player_library.dli_fname, /*replace=*/1);
  void* const library = dlopen(path, RTLD_NOW);
  void* const initialize = library == nullptr ? nullptr : dlsym(library, "InitializeInjection");
  if (initialize == nullptr) throw std::runtime_error(dlerror());
  reinterpret_cast<int (*)()>(initialize)();
}

}  // namespace

int main(int argc, char** argv) {
  const char* const profiler = std::getenv("CUDA_INJECTION64_PATH");
  if (argc != 2 || profiler == nullptr) {
    std::fprintf(stderr, "usage: gpuscope record -- cupti_replay FILE\n");
    return 2;
  }
  try {
    player::Load(argv[1]);
    Inject(profiler);
    player::Play();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cupti_replay: %s: %s\n", argv[1], error.what());
    return 2;
  }
  return 0;
}
