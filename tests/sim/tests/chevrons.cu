// Launches a kernel the way nvcc does.
#include <cstdint>

__global__ void spin(uint64_t duration_ns) { __nanosleep(static_cast<unsigned>(duration_ns)); }

int main() {
  spin<<<2, 32>>>(1234);
  return cudaDeviceSynchronize();
}
