// A decode loop that keeps a CUDA graph for each shape. The mask grows on every step, so it builds
// 2,048 graphs and replays each once. --fixed pads the mask to one of eight lengths.
#include <gpuscope/gpuscope.h>

#include <map>

#include "common/example.cuh"

struct Prefill;
struct Attention;
struct Mlp;

namespace {

using namespace std::chrono_literals;

constexpr int kPromptTokens = 256;
constexpr int kNewTokens = 2048;
constexpr int kPadTo = 256;

void Forward(cudaStream_t stream) {
  HostWork(600us);  // choosing kernels for this shape
  {
    GPUSCOPE("attention");
    GpuWork<Attention>(120us, stream);
  }
  GPUSCOPE("mlp");
  GpuWork<Mlp>(80us, stream);
}

cudaGraphExec_t BuildGraph(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  Forward(stream);
  Check(cudaStreamEndCapture(stream, &graph));
  Check(cudaGraphInstantiate(&executable, graph, 0));  // the fault
  Check(cudaGraphDestroy(graph));
  return executable;
}

void Generate(bool fixed, cudaStream_t stream) {
  void* kv_cache = nullptr;
  Check(cudaMalloc(&kv_cache, 64 << 20));
  GpuWork<Prefill>(60ms, stream);
  std::map<int, cudaGraphExec_t> graphs;  // by mask length
  for (int step = 0; step < kNewTokens; ++step) {
    int mask_length = kPromptTokens + step + 1;
    if (fixed) mask_length = (mask_length + kPadTo - 1) / kPadTo * kPadTo;
    GPUSCOPE("decode", "step", step, "batch", 1, "mask_length", mask_length);
    cudaGraphExec_t& graph = graphs[mask_length];
    if (graph == nullptr) graph = BuildGraph(stream);
    Check(cudaGraphLaunch(graph, stream));
  }
  Check(cudaStreamSynchronize(stream));
  for (const auto& [mask_length, graph] : graphs) Check(cudaGraphExecDestroy(graph));
  Check(cudaFree(kv_cache));
}

}  // namespace

int main(int argc, char** argv) {
  const bool fixed = IsFixed(argc, argv);
  RunTimed([&](cudaStream_t stream) { Generate(fixed, stream); });
}
