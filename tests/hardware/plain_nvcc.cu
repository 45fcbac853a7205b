// Built on the GPU's machine with nothing but `nvcc plain_nvcc.cu`, which links the static runtime.
// Its argument, if any, is the path of bare_cupti.so, which then counts the kernels.
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr int kLaunches = 10;

void Check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::printf("{\"error\": \"%s\"}\n", cudaGetErrorName(result));
  std::exit(1);
}

template <class Function>
Function* Find(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

}  // namespace

__global__ void add_one(int* value) { ++*value; }

int main(int argc, char** argv) {
  void* const bare = argc > 1 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  if (argc > 1 && bare == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  if (bare != nullptr) Find<void(int)>(bare, "bare_cupti_attach")(0);
  int* value = nullptr;
  Check(cudaMalloc(&value, sizeof *value));
  if (bare != nullptr) Find<void()>(bare, "bare_cupti_begin_count")();
  for (int i = 0; i < kLaunches; ++i) add_one<<<1, 1>>>(value);
  Check(cudaGetLastError());
  Check(cudaDeviceSynchronize());

  // The static runtime's functions are not among the dynamic symbols.
  const bool is_shared = dlsym(RTLD_DEFAULT, "cudaDeviceSynchronize") != nullptr;
  std::printf("{\"runtime\": \"%s\", \"launched\": %d}\n", is_shared ? "shared" : "static",
              kLaunches);
  if (bare != nullptr) {
    const auto delivered = static_cast<long>(Find<uint64_t()>(bare, "bare_cupti_end_count")());
    std::printf("{\"delivered\": %ld}\n", delivered);
  }
  return 0;
}
