/* A program that calls nothing in gpuscope. */
#include <cuda_runtime_api.h>

int main(void) {
  void* memory = NULL;
  return cudaMalloc(&memory, 64) || cudaMemset(memory, 0, 64) || cudaFree(memory);
}
