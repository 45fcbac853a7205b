// Tests how CUDA and HIP calls are classified by name.
#include "core/cuda_api/calls.h"

#include <gtest/gtest.h>

namespace gpuscope::testing {
namespace {

TEST(CallNames, LoseCuptisSuffixesOnly) {
  EXPECT_EQ(cuda_api::PlainCallName("__cudaLaunchKernel_ptsz_v13000"), "cudaLaunchKernel");
  EXPECT_EQ(cuda_api::PlainCallName("cudaMemcpy_ptds_v7000"), "cudaMemcpy");
  EXPECT_EQ(cuda_api::PlainCallName("cuMemAlloc_v2"), "cuMemAlloc_v2");
}

TEST(CallNames, NothingThatLaunchesWaitsOrAllocatesIsNoise) {
  for (const char* name :
       {"cudaEventQuery", "cuCtxGetCurrent", "cudaPeekAtLastError", "__cudaPushCallConfiguration",
        "cudaGetDevice", "cuStreamGetCaptureInfo_v3"}) {
    EXPECT_TRUE(cuda_api::ClassifyCall(name).Has(cuda_api::kNoisy)) << name;
  }
  for (const char* name :
       {"cudaLaunchKernel", "cuGraphLaunch", "cudaStreamSynchronize", "cudaFree", "cuMemMap"}) {
    EXPECT_FALSE(cuda_api::ClassifyCall(name).Has(cuda_api::kNoisy)) << name;
  }
}

TEST(CallNames, AGetterIsNoiseOnlyIfItIsKnownToBeCheap) {
  for (const char* name : {"cuMemGetInfo_v2", "cudaGetDeviceProperties", "cuModuleGetFunction",
                           "cudaIpcGetMemHandle", "cudaOccupancyMaxActiveClusters",
                           "cudaDeviceCanAccessPeer", "cudaGetWhatALaterReleaseAdds"}) {
    EXPECT_FALSE(cuda_api::ClassifyCall(name).Has(cuda_api::kNoisy)) << name;
  }
}

TEST(CallNames, TheRuntimeTheDriverAndHipShareOneClassification) {
  using cuda_api::CallRole;
  const auto expect = [](std::initializer_list<const char*> names, CallRole role, int traits) {
    for (const char* name : names) {
      EXPECT_EQ(cuda_api::ClassifyCall(name).role, role) << name;
      EXPECT_EQ(cuda_api::ClassifyCall(name).traits, traits) << name;
    }
  };
  expect({"cudaLaunchKernelExC", "cuLaunchKernel", "hipExtModuleLaunchKernel"}, CallRole::kLaunch,
         cuda_api::kQueuesKernels);
  expect({"cudaLaunchHostFunc", "cuLaunchHostFunc", "cudaStreamAddCallback"}, CallRole::kLaunch,
         cuda_api::kQueuesHostFunction | cuda_api::kTakesStack);
  expect({"cuModuleLoadData", "cudaLibraryLoadData", "cuLinkComplete"}, CallRole::kOther,
         cuda_api::kLoadsCode | cuda_api::kTakesStack);
  expect({"cudaMemsetAsync", "cuMemsetD8_v2"}, CallRole::kLaunch, cuda_api::kQueuesMemset);
  expect({"cudaMemcpyAsync", "cuMemcpyHtoDAsync_v2", "hipMemcpyAsync"}, CallRole::kAsyncCopy,
         cuda_api::kTakesStack);
  expect({"cudaDeviceSynchronize", "cuCtxSynchronize_v2", "hipDeviceSynchronize"}, CallRole::kSync,
         cuda_api::kTakesStack | cuda_api::kWaitsForDevice);
  expect({"cudaStreamSynchronize", "cuStreamSynchronize"}, CallRole::kSync, cuda_api::kTakesStack);
  expect({"cudaEventSynchronize", "cuEventSynchronize"}, CallRole::kSync,
         cuda_api::kTakesStack | cuda_api::kNamesEvent);
  expect({"cudaGraphAddMemsetNode", "cuGraphAddMemcpyNode"}, CallRole::kEditGraph, 0);
  expect({"cudaGraphGetNodes", "cudaGraphicsMapResources", "LaunchRocket", ""}, CallRole::kOther,
         0);
}

}  // namespace
}  // namespace gpuscope::testing
