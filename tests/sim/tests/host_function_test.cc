// Host functions on streams and in graphs, and the work that waits for them.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <thread>
#include <vector>

#include "tests/harness.h"

namespace sim {
namespace {

// A host function that runs until the test lets it return.
struct Gate {
  static void Pass(void* self) {
    Gate& gate = *static_cast<Gate*>(self);
    cuptiGetTimestamp(&gate.entered_ns);
    ++gate.entries;
    while (!gate.open) std::this_thread::yield();
    cuptiGetTimestamp(&gate.left_ns);
  }

  void AwaitEntry() const {
    while (entries == 0) std::this_thread::yield();
  }

  std::atomic<bool> open{false};
  std::atomic<int> entries{0};
  uint64_t entered_ns = 0;
  uint64_t left_ns = 0;
};

// Held work is recorded by another thread, and so in another buffer.
std::vector<CUpti_ActivityKernel10> KernelsByStart() {
  std::vector<CUpti_ActivityKernel10> kernels = Client::Get().Kernels();
  std::sort(kernels.begin(), kernels.end(),
            [](const auto& one, const auto& other) { return one.start < other.start; });
  return kernels;
}

TEST(SimHostFunctions, RunBetweenTheirNeighboursAndHoldNoOtherStream) {
  const Outcome outcome = ExpectPasses({}, [] {
    Client::Get().Attach();
    static Gate gate;
    cudaStream_t stream = NewStream();
    cudaStream_t other = NewStream();
    ASSERT_OK(Spin(3'000'000, stream));
    ASSERT_OK(cudaLaunchHostFunc(stream, Gate::Pass, &gate));
    ASSERT_OK(Spin(2'000, stream));
    gate.AwaitEntry();
    ASSERT_OK(Spin(1'000, other));
    ASSERT_OK(cudaStreamSynchronize(other));
    EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
    gate.open = true;
    ASSERT_OK(cudaStreamSynchronize(stream));

    const auto kernels = KernelsByStart();
    ASSERT_EQ(kernels.size(), 3U);
    EXPECT_LE(kernels[0].end, gate.entered_ns);
    EXPECT_EQ(kernels[2].end - kernels[2].start, 2'000U);
    EXPECT_GE(kernels[2].start, gate.left_ns);
    EXPECT_LT(kernels[2].correlationId, kernels[1].correlationId);
  });
  EXPECT_THAT(outcome.log, testing::HasSubstr(R"("host_function")"));
}

TEST(SimHostFunctions, HoldEventsAndTheLegacyStream) {
  ExpectPasses({}, [] {
    static Gate gate;
    cudaStream_t stream = NewStream(cudaStreamDefault);
    cudaStream_t waiter = NewStream();
    cudaEvent_t event = nullptr;
    ASSERT_OK(cudaEventCreate(&event));
    ASSERT_OK(cudaLaunchHostFunc(stream, Gate::Pass, &gate));
    ASSERT_OK(cudaEventRecord(event, stream));
    ASSERT_OK(cudaStreamWaitEvent(waiter, event, 0));
    ASSERT_OK(cudaStreamDestroy(stream));
    gate.AwaitEntry();
    EXPECT_EQ(cudaEventQuery(event), cudaErrorNotReady);
    EXPECT_EQ(cudaStreamQuery(waiter), cudaErrorNotReady);
    EXPECT_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
    gate.open = true;
    ASSERT_OK(cudaDeviceSynchronize());
    EXPECT_NE(gate.left_ns, 0U);
    EXPECT_EQ(cudaEventQuery(event), cudaSuccess);
    EXPECT_EQ(cudaStreamQuery(waiter), cudaSuccess);
  });
}

TEST(SimHostFunctions, ALaterCopySeesWhatTheyWroteAndAPageableSourceIsTakenAtOnce) {
  ExpectPasses({}, [] {
    static Gate gate;
    auto* device = static_cast<char*>(DeviceMemory(3));
    void* pinned = nullptr;
    char text[] = "-p";
    ASSERT_OK(cudaMallocHost(&pinned, 1));
    ASSERT_OK(cudaLaunchHostFunc(nullptr, Gate::Pass, &gate));
    ASSERT_OK(cudaLaunchHostFunc(
        nullptr, [](void* to) { std::memset(to, 'h', 1); }, pinned));
    ASSERT_OK(cudaMemcpyAsync(device, pinned, 1, cudaMemcpyHostToDevice, nullptr));
    ASSERT_OK(cudaMemcpyAsync(device + 1, text + 1, 1, cudaMemcpyHostToDevice, nullptr));
    text[1] = '-';
    gate.open = true;
    ASSERT_OK(cudaMemcpy(text, device, 2, cudaMemcpyDeviceToHost));
    EXPECT_STREQ(text, "hp");
  });
}

TEST(SimHostFunctions, RunAtEachReplayOfAGraph) {
  ExpectPasses({}, [] {
    Client::Get().Attach();
    static Gate gate;
    cudaStream_t stream = NewStream();
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    ASSERT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    ASSERT_OK(Spin(1'000, stream));
    ASSERT_OK(cudaLaunchHostFunc(stream, Gate::Pass, &gate));
    ASSERT_OK(Spin(2'000, stream));
    ASSERT_OK(cudaStreamEndCapture(stream, &graph));
    ASSERT_OK(cudaGraphInstantiate(&executable, graph, 0));
    ASSERT_OK(cudaGraphLaunch(executable, stream));
    ASSERT_OK(cudaGraphLaunch(executable, stream));
    ASSERT_OK(cudaGraphExecDestroy(executable));
    gate.open = true;
    ASSERT_OK(cudaStreamSynchronize(stream));

    EXPECT_EQ(gate.entries, 2);
    const auto kernels = KernelsByStart();
    ASSERT_EQ(kernels.size(), 4U);
    EXPECT_LE(kernels[2].end, gate.entered_ns);
    EXPECT_GE(kernels[3].start, gate.left_ns);
    EXPECT_EQ(kernels[2].correlationId, kernels[3].correlationId);
  });
}

TEST(SimHostFunctions, AStreamCallbackMayNeitherCallCudaNorBeCaptured) {
  ExpectPasses({}, [] {
    const auto call_cuda = [](cudaStream_t stream, cudaError_t /*status*/, void* result) {
      *static_cast<cudaError_t*>(result) = cudaStreamQuery(stream);
    };
    cudaStream_t stream = NewStream();
    cudaError_t result = cudaSuccess;
    ASSERT_OK(cudaStreamAddCallback(stream, call_cuda, &result, 0));
    ASSERT_OK(cudaStreamSynchronize(stream));
    EXPECT_EQ(result, cudaErrorNotPermitted);
    ASSERT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    EXPECT_EQ(cudaStreamAddCallback(stream, call_cuda, &result, 0),
              cudaErrorStreamCaptureUnsupported);
  });
}

}  // namespace
}  // namespace sim
