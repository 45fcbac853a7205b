/* A user's C program: three steps of one fill each. */
#include <cuda_runtime_api.h>
#include <gpuscope/c_api.h>

int main(void) {
  const gpuscope_text name = {"step", 4};
  void* memory = NULL;
  if (cudaMalloc(&memory, 4096) != cudaSuccess) return 1;
  for (int step = 0; step < 3; ++step) {
    const uint64_t token = gpuscope_scope_begin(name, __FILE__, __LINE__, NULL, 0);
    if (cudaMemset(memory, step, 4096) != cudaSuccess) return 1;
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    gpuscope_scope_end(token);
  }
  return cudaFree(memory) != cudaSuccess;
}
