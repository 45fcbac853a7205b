// A server that gives each request a key-value cache and never frees it. --fixed does.
#include <gpuscope/gpuscope.h>

#include "common/example.cuh"

struct LoadModel;
struct Answer;

namespace {

using namespace std::chrono_literals;

constexpr int kRequests = 64;

void Serve(int id, bool fixed, cudaStream_t stream) {
  GPUSCOPE("request", "id", id);
  void* scratch = nullptr;
  void* cache = nullptr;
  Check(cudaMallocAsync(&scratch, 16 << 20, stream));
  Check(cudaMallocAsync(&cache, 4 << 20, stream));  // the fault
  GpuWork<Answer>(4ms, stream);
  Check(cudaFreeAsync(scratch, stream));
  if (fixed) Check(cudaFreeAsync(cache, stream));
}

void ServeAll(bool fixed, cudaStream_t stream) {
  void* weights = nullptr;
  Check(cudaMalloc(&weights, 128 << 20));
  GpuWork<LoadModel>(100ms, stream);
  for (int id = 0; id < kRequests; ++id) Serve(id, fixed, stream);
  Check(cudaStreamSynchronize(stream));
  Check(cudaFree(weights));
}

}  // namespace

int main(int argc, char** argv) {
  const bool fixed = IsFixed(argc, argv);
  RunTimed([&](cudaStream_t stream) { ServeAll(fixed, stream); });
}
