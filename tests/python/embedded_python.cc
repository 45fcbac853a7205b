// embedded_python [--cuda-first] LIBPYTHON ARGUMENT...: runs Python from its shared library.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstdio>
#include <string_view>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const bool cuda_first = std::string_view(argv[1]) == "--cuda-first";
  if (cuda_first && cudaFree(nullptr) != cudaSuccess) return 1;
  const int skipped = cuda_first ? 2 : 1;
  void* const library = dlopen(argv[skipped], RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  auto* const run = reinterpret_cast<int (*)(int, char**)>(dlsym(library, "Py_BytesMain"));
  return run(argc - skipped, argv + skipped);
}
