// Streams, memory, graphs and devices, as a program sees them.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tests/harness.h"

extern "C" cudaError_t cudaStreamQuery_ptsz(cudaStream_t stream);

namespace sim {
namespace {

using testing::ElementsAre;

TEST(SimStreams, KeepOrderAndSpinExactly) {
  ExpectPasses({}, [] {
    Client::Get().Attach();
    ASSERT_OK(Spin(3'000'000));
    ASSERT_OK(Spin(777));
    ASSERT_OK(cudaDeviceSynchronize());
    uint64_t now_ns = 0;
    ASSERT_OK(cuptiGetTimestamp(&now_ns));
    const auto kernels = Client::Get().Kernels();
    ASSERT_EQ(kernels.size(), 2U);
    EXPECT_EQ(kernels[0].end - kernels[0].start, 3'000'000U);
    EXPECT_EQ(kernels[1].end - kernels[1].start, 777U);
    EXPECT_GE(kernels[1].start, kernels[0].end);
    EXPECT_GE(now_ns, kernels[1].end);
  });
}

TEST(SimStreams, WaitForEventsAndTheLegacyStream) {
  ExpectPasses({}, [] {
    cudaStream_t busy = NewStream(cudaStreamDefault);
    cudaStream_t other = NewStream();
    ASSERT_OK(Spin(kHourNs, busy));
    EXPECT_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
    EXPECT_EQ(cudaStreamQuery_ptsz(nullptr), cudaSuccess);
    ASSERT_OK(Spin(1));
    EXPECT_EQ(cudaStreamQuery_ptsz(nullptr), cudaErrorNotReady);
    EXPECT_EQ(cudaStreamQuery(other), cudaSuccess);

    cudaEvent_t event = nullptr;
    ASSERT_OK(cudaEventCreate(&event));
    ASSERT_OK(cudaEventRecord(event, busy));
    ASSERT_OK(cudaStreamWaitEvent(other, event, 0));
    EXPECT_EQ(cudaEventQuery(event), cudaErrorNotReady);
    EXPECT_EQ(cudaStreamQuery(other), cudaErrorNotReady);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  });
}

TEST(SimStreams, AFullQueueBlocksTheLaunch) {
  ExpectPasses({"QUEUE_DEPTH=1"}, [] {
    cudaEvent_t first_done = nullptr;
    ASSERT_OK(cudaEventCreate(&first_done));
    ASSERT_OK(Spin(30'000'000));
    ASSERT_OK(cudaEventRecord(first_done, nullptr));
    ASSERT_OK(Spin(kHourNs));
    EXPECT_EQ(cudaEventQuery(first_done), cudaSuccess);
  });
}

TEST(SimStreams, CudaLaunchBlockingMakesLaunchesWait) {
  const auto launch = [](uint64_t spin_ns, cudaError_t expected) {
    return [=] {
      cudaStream_t stream = NewStream();
      ASSERT_OK(Spin(spin_ns, stream));
      EXPECT_EQ(cudaStreamQuery(stream), expected);

      cudaStream_t replays = NewStream();
      cudaGraph_t graph = nullptr;
      cudaGraphExec_t executable = nullptr;
      ASSERT_OK(cudaStreamBeginCapture(replays, cudaStreamCaptureModeGlobal));
      ASSERT_OK(Spin(spin_ns, replays));
      ASSERT_OK(cudaStreamEndCapture(replays, &graph));
      ASSERT_OK(cudaGraphInstantiate(&executable, graph, 0));
      ASSERT_OK(cudaGraphLaunch(executable, replays));
      EXPECT_EQ(cudaStreamQuery(replays), expected);
    };
  };
  ExpectPasses({"CUDA_LAUNCH_BLOCKING=0"}, launch(kHourNs, cudaErrorNotReady));
  ExpectPasses({"CUDA_LAUNCH_BLOCKING=1"}, launch(30'000'000, cudaSuccess));
}

TEST(SimMemory, CopiesMoveBytesAndAreChecked) {
  ExpectPasses({}, [] {
    void* device = DeviceMemory(4);
    char text[] = "abcd";
    ASSERT_OK(cudaMemcpy(device, text, 4, cudaMemcpyHostToDevice));
    ASSERT_OK(cudaMemset(device, 'x', 2));
    ASSERT_OK(cudaMemcpyAsync(text, device, 4, cudaMemcpyDeviceToHost, nullptr));
    EXPECT_STREQ(text, "xxcd");
    EXPECT_EQ(cudaStreamQuery(nullptr), cudaSuccess);
    EXPECT_EQ(cudaMemset(device, 0, 5), cudaErrorInvalidValue);
    EXPECT_STREQ(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidValue");
    ASSERT_OK(Spin(30'000'000));
    ASSERT_OK(cudaFree(device));
    EXPECT_EQ(cudaStreamQuery(nullptr), cudaSuccess);
    EXPECT_EQ(cudaFree(device), cudaErrorInvalidValue);
  });
}

TEST(SimMemory, APageableUploadBlocksOnlyIfSet) {
  const auto upload_after = [](uint64_t spin_ns, cudaError_t expected) {
    return [=] {
      void* device = DeviceMemory(1);
      ASSERT_OK(Spin(spin_ns));
      ASSERT_OK(cudaMemcpyAsync(device, "", 1, cudaMemcpyHostToDevice, nullptr));
      EXPECT_EQ(cudaStreamQuery(nullptr), expected);
    };
  };
  ExpectPasses({}, upload_after(kHourNs, cudaErrorNotReady));
  ExpectPasses({"PAGEABLE_UPLOAD=blocks"}, upload_after(30'000'000, cudaSuccess));
}

size_t FreeBytes() {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  EXPECT_EQ(cudaMemGetInfo(&free_bytes, &total_bytes), cudaSuccess);
  return free_bytes;
}

TEST(SimMemory, PhysicalMemoryOutlivesItsHandleWhileMapped) {
  for (const std::string records : {"none", "create", "map"}) {
    ExpectPasses({"VMM_RECORDS=" + records}, [&] {
      constexpr size_t kBytes = size_t{2} << 20;
      Client::Get().Attach();
      const size_t before = FreeBytes();
      CUmemAllocationProp properties{};
      properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
      CUdeviceptr address = 0;
      CUmemGenericAllocationHandle handle = 0;
      ASSERT_OK(cuMemAddressReserve(&address, kBytes, 0, 0, 0));
      ASSERT_OK(cuMemCreate(&handle, kBytes, &properties, 0));
      ASSERT_OK(cuMemMap(address, kBytes, 0, handle, 0));
      ASSERT_OK(cuMemRelease(handle));
      EXPECT_EQ(FreeBytes(), before - kBytes);
      ASSERT_OK(cuMemUnmap(address, kBytes));
      EXPECT_EQ(FreeBytes(), before);
      EXPECT_EQ(Client::Get().Records<CUpti_Activity>(CUPTI_ACTIVITY_KIND_MEMORY2).size(),
                records == "none" ? 0U : 2U);
    });
  }
}

// Kernels of 1, 2, 3 and 4 ms; the middle two run side by side.
cudaError_t CaptureDiamond(cudaStream_t main, cudaGraph_t* graph, bool join = true) {
  cudaStream_t side = NewStream();
  cudaEvent_t event = nullptr;
  cudaEventCreate(&event);
  cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal);
  Spin(1'000'000, main);
  cudaEventRecord(event, main);
  cudaStreamWaitEvent(side, event, 0);
  Spin(2'000'000, main);
  Spin(3'000'000, side);
  cudaEventRecord(event, side);
  if (join) cudaStreamWaitEvent(main, event, 0);
  Spin(4'000'000, main);
  return cudaStreamEndCapture(main, graph);
}

TEST(SimGraphs, ReplayForksAndJoinsUnderNewIds) {
  ExpectPasses({}, [] {
    static std::map<uint64_t, uint64_t> sources;
    static std::map<CUpti_CallbackId, int> counts;
    Client::Get().on_callback = [](auto domain, auto id, const void* data) {
      if (domain != CUPTI_CB_DOMAIN_RESOURCE) return;
      ++counts[id];
      if (id != CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) return;
      const auto* graph = static_cast<const CUpti_GraphData*>(
          static_cast<const CUpti_ResourceData*>(data)->resourceDescriptor);
      uint64_t clone = 0;
      ASSERT_OK(cuptiGetGraphNodeId(graph->node, &clone));
      ASSERT_OK(cuptiGetGraphNodeId(graph->originalNode, &sources[clone]));
    };
    Client::Get().Attach();
    cudaStream_t stream = NewStream();
    cudaGraph_t graph = nullptr;
    ASSERT_OK(CaptureDiamond(stream, &graph));
    EXPECT_EQ(counts[CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED], 4);
    EXPECT_TRUE(Client::Get().Kernels().empty());

    const size_t before = FreeBytes();
    cudaGraphExec_t executable = nullptr;
    uint32_t executable_id = 0;
    ASSERT_OK(cudaGraphInstantiate(&executable, graph, 0));
    ASSERT_OK(cuptiGetGraphExecId(executable, &executable_id));
    EXPECT_EQ(before - FreeBytes(), 150U << 10);
    ASSERT_OK(cudaGraphDestroy(graph));
    EXPECT_EQ(counts[CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING], 4);
    ASSERT_OK(cudaGraphLaunch(executable, stream));
    ASSERT_OK(cudaStreamSynchronize(stream));

    const auto kernels = Client::Get().Kernels();
    ASSERT_EQ(kernels.size(), 4U);
    for (const auto& kernel : kernels) {
      EXPECT_EQ(kernel.correlationId, kernels[0].correlationId);
      EXPECT_EQ(kernel.graphId, executable_id);
      EXPECT_NE(sources.at(kernel.graphNodeId) >> 32, executable_id);
    }
    EXPECT_EQ(kernels[1].start, kernels[2].start);
    EXPECT_NE(kernels[1].streamId, kernels[2].streamId);
    EXPECT_GE(kernels[3].start, kernels[2].end);
  });
}

TEST(SimGraphs, UpdateNeedsTheSameShape) {
  ExpectPasses({}, [] {
    cudaStream_t stream = NewStream();
    const auto capture_spin = [&](uint64_t duration_ns) {
      cudaGraph_t graph = nullptr;
      cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
      Spin(duration_ns, stream);
      cudaStreamEndCapture(stream, &graph);
      return graph;
    };
    cudaGraph_t diamond = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaGraphExecUpdateResultInfo info{};
    ASSERT_OK(CaptureDiamond(stream, &diamond));
    ASSERT_OK(cudaGraphInstantiate(&executable, capture_spin(1), 0));
    EXPECT_EQ(cudaGraphExecUpdate(executable, diamond, &info), cudaErrorGraphExecUpdateFailure);
    ASSERT_OK(cudaGraphExecUpdate(executable, capture_spin(kHourNs), &info));
    ASSERT_OK(cudaGraphLaunch(executable, stream));
    usleep(1'000);
    EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
  });
}

TEST(SimGraphs, BadCapturesFail) {
  ExpectPasses({}, [] {
    cudaStream_t stream = NewStream();
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(CaptureDiamond(stream, &graph, /*join=*/false), cudaErrorStreamCaptureUnjoined);
    ASSERT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorStreamCaptureUnsupported);
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
  });
}

TEST(SimDevices, FollowCudaVisibleDevices) {
  ExpectPasses({"DEVICES=4", "CUDA_VISIBLE_DEVICES=3,1"}, [] {
    Client::Get().Attach();
    EXPECT_EQ(cudaSetDevice(2), cudaErrorInvalidDevice);
    std::vector<int> visible;
    for (const auto& device :
         Client::Get().Records<CUpti_ActivityDevice5>(CUPTI_ACTIVITY_KIND_DEVICE)) {
      if (device.isCudaVisible != 0) visible.push_back(device.uuid.bytes[15]);
    }
    EXPECT_THAT(visible, ElementsAre(3, 1));
  });
  ExpectPasses({"DEVICES=0"}, [] { EXPECT_EQ(cuInit(0), CUDA_ERROR_NO_DEVICE); });
}

TEST(SimDevices, ACopyGoesThroughTheHostWithoutPeerAccess) {
  ExpectPasses({"DEVICES=2"}, [] {
    Client& client = Client::Get();
    client.Attach();
    void* first = DeviceMemory(5);
    ASSERT_OK(cudaSetDevice(1));
    void* second = DeviceMemory(5);
    const auto send = [&] {
      ASSERT_OK(cudaMemcpyPeer(first, 0, second, 1, 5));
      ASSERT_OK(cudaDeviceSynchronize());
    };
    send();
    std::vector<std::pair<int, uint32_t>> legs;
    for (const auto& copy : client.Records<CUpti_ActivityMemcpy6>(CUPTI_ACTIVITY_KIND_MEMCPY)) {
      legs.emplace_back(copy.copyKind, copy.deviceId);
    }
    EXPECT_THAT(legs, ElementsAre(testing::Pair(CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, 1),
                                  testing::Pair(CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, 0)));

    ASSERT_OK(cudaDeviceEnablePeerAccess(0, 0));
    EXPECT_EQ(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
    send();
    ASSERT_OK(cudaDeviceDisablePeerAccess(0));
    EXPECT_EQ(cudaDeviceDisablePeerAccess(0), cudaErrorPeerAccessNotEnabled);
    send();
    const auto direct = client.Records<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2);
    ASSERT_EQ(direct.size(), 1U);
    EXPECT_EQ(direct[0].srcDeviceId, 1U);
    EXPECT_EQ(direct[0].dstDeviceId, 0U);
    EXPECT_EQ(client.Records<CUpti_Activity>(CUPTI_ACTIVITY_KIND_MEMCPY).size(), 4U);
  });
}

TEST(SimDevices, PeerAccessCanBeAbsent) {
  for (const int present : {0, 1}) {
    ExpectPasses({"DEVICES=2", "PEER_ACCESS=" + std::to_string(present)}, [present] {
      int can = -1;
      ASSERT_OK(cudaDeviceCanAccessPeer(&can, 0, 1));
      EXPECT_EQ(can, present);
      EXPECT_EQ(cudaDeviceEnablePeerAccess(1, 0),
                present != 0 ? cudaSuccess : cudaErrorPeerAccessUnsupported);
    });
  }
}

TEST(SimLifeCycle, AFunctionThatIsNotModelledFailsAndSaysSo) {
  const Outcome outcome = ExpectPasses({}, [] {
    EXPECT_EQ(cudaDestroyTextureObject(1), cudaErrorNotSupported);
    EXPECT_EQ(cudaGetLastError(), cudaErrorNotSupported);
    EXPECT_EQ(cuTexObjectDestroy(1), CUDA_ERROR_NOT_SUPPORTED);
  });
  EXPECT_EQ(outcome.errors,
            "simulated GPU: cudaDestroyTextureObject is not supported\n"
            "simulated GPU: cuTexObjectDestroy is not supported\n");
}

TEST(SimLifeCycle, ProbesNeitherStartCudaNorOutliveIt) {
  ExpectPasses({}, [] {
    std::atexit([] {
      int count = 0;
      if (cuDeviceGetCount(&count) != CUDA_ERROR_DEINITIALIZED) _exit(1);
    });
    int number = 0;
    CUcontext context = nullptr;
    EXPECT_EQ(cuDriverGetVersion(&number), CUDA_SUCCESS);
    EXPECT_EQ(cuDeviceGetCount(&number), CUDA_ERROR_NOT_INITIALIZED);
    EXPECT_EQ(cuCtxGetCurrent(&context), CUDA_ERROR_NOT_INITIALIZED);
    ASSERT_OK(cuInit(0));
    EXPECT_EQ(cuDeviceGetCount(&number), CUDA_SUCCESS);
  });
}

TEST(SimLifeCycle, AForkedChildHasNoCudaAndLeavesTheLogAlone) {
  const Outcome outcome = ExpectPasses({}, [] {
    ASSERT_OK(Spin(1));
    const pid_t child = fork();
    if (child == 0) std::exit(cudaFree(nullptr) == cudaErrorInitializationError ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  });
  for (const char* kind : {R"("kernel")", R"("summary")"}) {
    EXPECT_THAT(outcome.log, testing::HasSubstr(kind));
    EXPECT_EQ(outcome.log.find(kind), outcome.log.rfind(kind));
  }
}

}  // namespace
}  // namespace sim
