// A denoising loop with 17 syncs. The three longest wait behind a busy GPU and cost almost nothing.
// The short one in the loop keeps the host from working ahead. --fixed uploads the table once.
#include <gpuscope/gpuscope.h>

#include <vector>

#include "common/example.cuh"

struct EncodeText;
struct MakeNoise;
struct Denoise;
struct UpdateLatents;
struct DecodeImage;

namespace {

using namespace std::chrono_literals;

constexpr int kSteps = 14;
constexpr size_t kTableBytes = 1000 * sizeof(float);

// As PyTorch's tensor.to("cuda") does it: a copy from pageable memory, then a sync.
void Upload(const std::vector<float>& table, float* to, cudaStream_t stream) {
  Check(cudaMemcpyAsync(to, table.data(), kTableBytes, cudaMemcpyHostToDevice, stream));
  Check(cudaStreamSynchronize(stream));  // the fault
}

void Encode(const char* prompt, cudaStream_t stream) {
  GPUSCOPE("encode", "prompt", prompt);
  GpuWork<EncodeText>(76ms, stream);
  Check(cudaStreamSynchronize(stream));
}

void Generate(bool fixed, cudaStream_t stream) {
  const std::vector<float> sigmas(kTableBytes / sizeof(float), 0.5F);
  float* device_sigmas = nullptr;
  Check(cudaMalloc(&device_sigmas, kTableBytes));
  if (fixed) Upload(sigmas, device_sigmas, stream);

  Encode("a lighthouse at dusk", stream);
  Encode("blurry", stream);
  GpuWork<MakeNoise>(20ms, stream);
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("denoise", "step", step);
    GpuWork<Denoise>(24ms, stream);
    GPUSCOPE("scheduler");
    if (!fixed) Upload(sigmas, device_sigmas, stream);
    HostWork(10ms);
    GpuWork<UpdateLatents>(1ms, stream);
  }
  GPUSCOPE("decode");
  GpuWork<DecodeImage>(75ms, stream);
  Check(cudaStreamSynchronize(stream));
  Check(cudaFree(device_sigmas));
}

}  // namespace

int main(int argc, char** argv) {
  const bool fixed = IsFixed(argc, argv);
  RunTimed([&](cudaStream_t stream) { Generate(fixed, stream); });
}
