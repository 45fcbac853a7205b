#include "kernels.cuh"

namespace {

constexpr int kWarp = 32;
constexpr int kHeadWidth = kWidth / kHeads;

__device__ float WarpSum(float value) {
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) value += __shfl_xor_sync(~0U, value, lanes);
  return value;
}

}  // namespace

__global__ void embed(const float* table, const Sequence* sequence, float* x) {
  x[threadIdx.x] = table[sequence->tokens[sequence->position] * kWidth + threadIdx.x];
}

// One warp.
__global__ void rms_norm(const float* x, float* out) {
  float squares = 0;
  for (unsigned i = threadIdx.x; i < kWidth; i += kWarp) squares += x[i] * x[i];
  const float scale = rsqrtf(WarpSum(squares) / kWidth + 1e-6F);
  for (unsigned i = threadIdx.x; i < kWidth; i += kWarp) out[i] = x[i] * scale;
}

// One warp for each row.
template <Output kOutput>
__global__ void mat_vec(const float* matrix, unsigned columns, const float* x, float* out) {
  const unsigned row = blockIdx.x;
  float sum = 0;
  for (unsigned i = threadIdx.x; i < columns; i += kWarp) sum += matrix[row * columns + i] * x[i];
  sum = WarpSum(sum);
  if (threadIdx.x != 0) return;
  if constexpr (kOutput == Output::kAdd) sum += out[row];
  if constexpr (kOutput == Output::kSilu) sum /= 1 + __expf(-sum);
  out[row] = sum;
}

// One block for each head, and one thread for each of its channels and each position.
__global__ void attend(const float* qkv, const Sequence* sequence, float* cache, float* out) {
  static_assert(kMaxTokens <= kHeadWidth);
  __shared__ float scores[kMaxTokens];
  const unsigned head = blockIdx.x * kHeadWidth;
  const unsigned channel = head + threadIdx.x;
  const unsigned last = sequence->position;
  const auto key = [&](unsigned position, unsigned i) { return position * 2 * kWidth + i; };
  cache[key(last, channel)] = qkv[kWidth + channel];
  cache[key(last, channel) + kWidth] = qkv[2 * kWidth + channel];
  __syncthreads();
  if (threadIdx.x <= last) {
    float dot = 0;
    for (unsigned i = head; i < head + kHeadWidth; ++i) dot += qkv[i] * cache[key(threadIdx.x, i)];
    scores[threadIdx.x] = dot * rsqrtf(kHeadWidth);
  }
  __syncthreads();
  float highest = scores[0];
  for (unsigned t = 1; t <= last; ++t) highest = scores[t] > highest ? scores[t] : highest;
  float total = 0;
  float mixed = 0;
  for (unsigned t = 0; t <= last; ++t) {
    const float weight = __expf(scores[t] - highest);
    total += weight;
    mixed += weight * cache[key(t, channel) + kWidth];
  }
  out[channel] = mixed / total;
}

// One thread.
__global__ void advance(const float* logits, int prompt_tokens, Sequence* sequence) {
  int best = 0;
  for (int token = 1; token < kVocabulary; ++token)
    best = logits[token] > logits[best] ? token : best;
  if (++sequence->position >= prompt_tokens) sequence->tokens[sequence->position] = best;
}

void Embed(const float* table, const Sequence* sequence, float* x, cudaStream_t stream) {
  embed<<<1, kWidth, 0, stream>>>(table, sequence, x);
}

void RmsNorm(const float* x, float* out, cudaStream_t stream) {
  rms_norm<<<1, kWarp, 0, stream>>>(x, out);
}

void MatVec(Output output, const float* matrix, int rows, int columns, const float* x, float* out,
            cudaStream_t stream) {
  const auto kernel = output == Output::kStore ? mat_vec<Output::kStore>
                      : output == Output::kAdd ? mat_vec<Output::kAdd>
                                               : mat_vec<Output::kSilu>;
  kernel<<<rows, kWarp, 0, stream>>>(matrix, columns, x, out);
}

void Attend(const float* qkv, const Sequence* sequence, float* cache, float* out,
            cudaStream_t stream) {
  attend<<<kHeads, kHeadWidth, 0, stream>>>(qkv, sequence, cache, out);
}

void Advance(const float* logits, int prompt_tokens, Sequence* sequence, cudaStream_t stream) {
  advance<<<1, 1, 0, stream>>>(logits, prompt_tokens, sequence);
}
