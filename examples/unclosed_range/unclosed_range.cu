// A pipeline stage that groups its sends and receives. The group begins a range, and its End is
// never called, so every group seems to last until the program exits. --fixed calls it.
#include <gpuscope/gpuscope.h>

#include <cstdint>

#include "common/example.cuh"

struct LoadModel;
struct Forward;
struct Send;
struct Receive;

namespace {

using namespace std::chrono_literals;

constexpr int kSteps = 20;

// Uses the C interface, as the bindings of a communication library would.
class TransferGroup {
 public:
  explicit TransferGroup(cudaStream_t stream) : stream_(stream) {}

  void Begin() {
    const gpuscope_text name = {"send_recv", sizeof "send_recv" - 1};
    range_ = gpuscope_range_begin(name, __FILE__, __LINE__, nullptr, 0);  // the fault
  }
  void Exchange() const {
    GpuWork<Send>(1ms, stream_);
    GpuWork<Receive>(1ms, stream_);
  }
  void End() const { gpuscope_range_end(range_); }

 private:
  cudaStream_t stream_;
  uint64_t range_ = 0;
};

void Train(bool fixed, cudaStream_t stream) {
  GpuWork<LoadModel>(100ms, stream);
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("step");
    GpuWork<Forward>(8ms, stream);
    TransferGroup group(stream);
    group.Begin();
    group.Exchange();  // with the stage before
    group.Exchange();  // with the stage after
    if (fixed) group.End();
  }
  Check(cudaStreamSynchronize(stream));
}

}  // namespace

int main(int argc, char** argv) {
  const bool fixed = IsFixed(argc, argv);
  RunTimed([&](cudaStream_t stream) { Train(fixed, stream); });
}
