// The kernels of a small transformer, for one token at a time. Each function launches one.
#pragma once

#include <cuda_runtime.h>

constexpr int kVocabulary = 512;
constexpr int kWidth = 256;
constexpr int kHiddenWidth = 4 * kWidth;
constexpr int kHeads = 4;
constexpr int kMaxTokens = 64;

// Kept on the device, so that one CUDA graph serves every step.
struct Sequence {
  int position;
  int tokens[kMaxTokens];
};

void Embed(const float* table, const Sequence* sequence, float* x, cudaStream_t stream);
void RmsNorm(const float* x, float* out, cudaStream_t stream);

enum class Output { kStore, kAdd, kSilu };
void MatVec(Output output, const float* matrix, int rows, int columns, const float* x, float* out,
            cudaStream_t stream);

// Adds this position's key and value to `cache`, then attends to all positions so far.
void Attend(const float* qkv, const Sequence* sequence, float* cache, float* out,
            cudaStream_t stream);

// Moves on one position. Past the prompt, the likeliest token becomes the next one.
void Advance(const float* logits, int prompt_tokens, Sequence* sequence, cudaStream_t stream);
