// A two-layer transformer with random weights, on the current device.
#pragma once

#include <cuda_runtime.h>

#include <vector>

#include "kernels.cuh"

// Ends the program with a message if a CUDA call failed.
void Check(cudaError_t result);

class Model {
 public:
  Model();
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  // Returns the `count` tokens that follow the prompt. In all there must be under kMaxTokens.
  std::vector<int> Generate(const std::vector<int>& prompt, int count);

 private:
  static constexpr int kLayers = 2;

  struct Weights {
    float embedding[kVocabulary * kWidth];
    struct Layer {
      float qkv[3 * kWidth * kWidth];
      float attention_out[kWidth * kWidth];
      float up[kHiddenWidth * kWidth];
      float down[kWidth * kHiddenWidth];
    } layers[kLayers];
  };

  struct Activations {
    Sequence sequence;
    float x[kWidth];
    float normed[kWidth];
    float qkv[3 * kWidth];
    float attended[kWidth];
    float hidden[kHiddenWidth];
    float logits[kVocabulary];
    float cache[kLayers][kMaxTokens * 2 * kWidth];
  };

  void Forward(int prompt_tokens);
  cudaGraphExec_t CaptureForward(int prompt_tokens);

  Weights* weights_ = nullptr;
  Activations* state_ = nullptr;
  Sequence* host_sequence_ = nullptr;  // pinned
  cudaStream_t compute_ = nullptr;
  cudaStream_t download_ = nullptr;
  cudaEvent_t token_ready_ = nullptr;
};
