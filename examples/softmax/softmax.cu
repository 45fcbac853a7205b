// Two releases of one program, for `gpuscope diff`. softmax_fused has one kernel for the softmax.
// softmax_split is built with -DSPLIT_SOFTMAX, and has five, as when a compiler's fusion is lost.
#include <gpuscope/gpuscope.h>

#include "common/example.cuh"

constexpr unsigned kRows = 32768;
constexpr unsigned kColumns = 1024;
constexpr int kSteps = 100;

// Every kernel has a block for each row, and a thread for each column.
__device__ unsigned Element() { return blockIdx.x * kColumns + threadIdx.x; }

struct Max {
  __device__ float operator()(float a, float b) const { return a > b ? a : b; }
};
struct Sum {
  __device__ float operator()(float a, float b) const { return a + b; }
};

// Every thread of the block gets the result.
template <class Combine>
__device__ float OverRow(float value, Combine combine) {
  __shared__ float partial[kColumns];
  partial[threadIdx.x] = value;
  __syncthreads();
  for (unsigned half = kColumns / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) {
      partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + half]);
    }
    __syncthreads();
  }
  const float result = partial[0];
  __syncthreads();
  return result;
}

__global__ void attention_scores(float* x) {
  x[Element()] = static_cast<float>((blockIdx.x + threadIdx.x) % 17) / 4;
}

__global__ void weighted_values(const float* x, float* out) {
  const float sum = OverRow(x[Element()] * static_cast<float>(threadIdx.x), Sum());
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

#ifndef SPLIT_SOFTMAX

__global__ void fused_softmax(float* x) {
  const float weight = __expf(x[Element()] - OverRow(x[Element()], Max()));
  x[Element()] = weight / OverRow(weight, Sum());
}

void Softmax(float* x, float* /*per_row*/, cudaStream_t stream) {
  GPUSCOPE("softmax");
  fused_softmax<<<kRows, kColumns, 0, stream>>>(x);
}

#else

__global__ void row_max(const float* x, float* per_row) {
  const float highest = OverRow(x[Element()], Max());
  if (threadIdx.x == 0) per_row[blockIdx.x] = highest;
}

__global__ void subtract(float* x, const float* per_row) { x[Element()] -= per_row[blockIdx.x]; }

__global__ void exponentiate(float* x) { x[Element()] = __expf(x[Element()]); }

__global__ void row_sum(const float* x, float* per_row) {
  const float sum = OverRow(x[Element()], Sum());
  if (threadIdx.x == 0) per_row[blockIdx.x] = sum;
}

__global__ void divide(float* x, const float* per_row) { x[Element()] /= per_row[blockIdx.x]; }

void Softmax(float* x, float* per_row, cudaStream_t stream) {
  GPUSCOPE("softmax");
  row_max<<<kRows, kColumns, 0, stream>>>(x, per_row);
  subtract<<<kRows, kColumns, 0, stream>>>(x, per_row);
  exponentiate<<<kRows, kColumns, 0, stream>>>(x);
  row_sum<<<kRows, kColumns, 0, stream>>>(x, per_row);
  divide<<<kRows, kColumns, 0, stream>>>(x, per_row);
}

#endif

struct LoadModel;

int main() {
  RunTimed([](cudaStream_t stream) {
    float* x = nullptr;
    float* per_row = nullptr;
    Check(cudaMalloc(&x, sizeof(float) * kRows * kColumns));
    Check(cudaMalloc(&per_row, sizeof(float) * kRows));
    GpuWork<LoadModel>(std::chrono::milliseconds(20), stream);
    for (int step = 0; step < kSteps; ++step) {
      GPUSCOPE("step");
      GPUSCOPE("attention");
      attention_scores<<<kRows, kColumns, 0, stream>>>(x);
      Softmax(x, per_row, stream);
      weighted_values<<<kRows, kColumns, 0, stream>>>(x, per_row);
      Check(cudaGetLastError());
    }
    Check(cudaStreamSynchronize(stream));
    Check(cudaFree(per_row));
    Check(cudaFree(x));
  });
}
