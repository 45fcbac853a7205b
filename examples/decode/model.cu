#include "model.cuh"

#include <gpuscope/gpuscope.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>

void Check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(result));
  std::exit(1);
}

Model::Model() {
  GPUSCOPE("load");
  Check(cudaStreamCreateWithFlags(&compute_, cudaStreamNonBlocking));
  Check(cudaStreamCreateWithFlags(&download_, cudaStreamNonBlocking));
  Check(cudaEventCreateWithFlags(&token_ready_, cudaEventDisableTiming));
  Check(cudaMalloc(&weights_, sizeof *weights_));
  Check(cudaMalloc(&state_, sizeof *state_));
  Check(cudaMallocHost(&host_sequence_, sizeof *host_sequence_));

  std::vector<float> values(sizeof *weights_ / sizeof(float));
  std::minstd_rand generator(1);
  std::uniform_real_distribution<float> weight(-0.1F, 0.1F);
  for (float& value : values) value = weight(generator);
  Check(
      cudaMemcpyAsync(weights_, values.data(), sizeof *weights_, cudaMemcpyHostToDevice, compute_));
  Check(cudaMemsetAsync(state_, 0, sizeof *state_, compute_));
  Check(cudaStreamSynchronize(compute_));
}

Model::~Model() {
  GPUSCOPE("unload");
  cudaFreeHost(host_sequence_);
  cudaFree(state_);
  cudaFree(weights_);
  cudaEventDestroy(token_ready_);
  cudaStreamDestroy(download_);
  cudaStreamDestroy(compute_);
}

void Model::Forward(int prompt_tokens) {
  Embed(weights_->embedding, &state_->sequence, state_->x, compute_);
  for (int i = 0; i < kLayers; ++i) {
    Weights::Layer* const layer = &weights_->layers[i];
    {
      GPUSCOPE("attention", "layer", i);
      RmsNorm(state_->x, state_->normed, compute_);
      MatVec(Output::kStore, layer->qkv, 3 * kWidth, kWidth, state_->normed, state_->qkv, compute_);
      Attend(state_->qkv, &state_->sequence, state_->cache[i], state_->attended, compute_);
      MatVec(Output::kAdd, layer->attention_out, kWidth, kWidth, state_->attended, state_->x,
             compute_);
    }
    GPUSCOPE("mlp", "layer", i);
    RmsNorm(state_->x, state_->normed, compute_);
    MatVec(Output::kSilu, layer->up, kHiddenWidth, kWidth, state_->normed, state_->hidden,
           compute_);
    MatVec(Output::kAdd, layer->down, kWidth, kHiddenWidth, state_->hidden, state_->x, compute_);
  }
  GPUSCOPE("sample");
  MatVec(Output::kStore, weights_->embedding, kVocabulary, kWidth, state_->x, state_->logits,
         compute_);
  Advance(state_->logits, prompt_tokens, &state_->sequence, compute_);
  Check(cudaGetLastError());
}

// The scopes in Forward run only now, but each replay's kernels are still charged to them.
cudaGraphExec_t Model::CaptureForward(int prompt_tokens) {
  cudaGraph_t graph = nullptr;
  Check(cudaStreamBeginCapture(compute_, cudaStreamCaptureModeThreadLocal));
  Forward(prompt_tokens);
  Check(cudaStreamEndCapture(compute_, &graph));
  cudaGraphExec_t executable = nullptr;
  Check(cudaGraphInstantiate(&executable, graph, 0));
  Check(cudaGraphDestroy(graph));
  return executable;
}

std::vector<int> Model::Generate(const std::vector<int>& prompt, int count) {
  const int prompt_tokens = static_cast<int>(prompt.size());
  {
    GPUSCOPE("prefill", "tokens", prompt_tokens);
    *host_sequence_ = {};
    std::copy(prompt.begin(), prompt.end(), host_sequence_->tokens);
    Check(cudaMemcpyAsync(&state_->sequence, host_sequence_, sizeof(Sequence),
                          cudaMemcpyHostToDevice, compute_));
    // The prompt's last token goes into the first step of decoding.
    for (int i = 1; i < prompt_tokens; ++i) Forward(prompt_tokens);
  }

  GPUSCOPE("decode", "tokens", count);
  cudaGraphExec_t forward = nullptr;
  for (int position = prompt_tokens; position < prompt_tokens + count; ++position) {
    GPUSCOPE("step", "position", position);
    if (forward == nullptr) forward = CaptureForward(prompt_tokens);
    Check(cudaGraphLaunch(forward, compute_));
    Check(cudaEventRecord(token_ready_, compute_));

    GPUSCOPE("download");
    Check(cudaStreamWaitEvent(download_, token_ready_));
    Check(cudaMemcpyAsync(&host_sequence_->tokens[position], &state_->sequence.tokens[position],
                          sizeof(int), cudaMemcpyDeviceToHost, download_));
    Check(cudaStreamSynchronize(download_));
  }
  if (forward != nullptr) Check(cudaGraphExecDestroy(forward));
  const int* const generated = host_sequence_->tokens + prompt_tokens;
  return {generated, generated + count};
}
