// A user's CUDA program: three steps of two kernels each.
#include <gpuscope/gpuscope.h>

__global__ void Attend() {}

int main() {
  for (int position = 0; position < 3; ++position) {
    GPUSCOPE("step", "position", position);
    {
      GPUSCOPE("attention");
      Attend<<<1, 32>>>();
      Attend<<<1, 32>>>();
    }
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  }
  return 0;
}
