// Programs that hold a second client of CUPTI. GPUSCOPE_CUPTI names the library.
#include <cupti.h>
#include <dlfcn.h>
#include <gpuscope/gpuscope.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

#include "programs/cuda_work.h"
#include "programs/flushing.h"
#include "programs/scenario.h"

#define CUPTI_FUNCTION(name) reinterpret_cast<decltype(&(name))>(dlsym(OpenCupti(), #name))

namespace {

std::atomic<bool> lends_dirty_buffers{false};
std::atomic<int> kernels_received{0};

void* OpenCupti() {
  static void* const cupti = dlopen(std::getenv("GPUSCOPE_CUPTI"), RTLD_NOW);
  Require(cupti != nullptr, "CUPTI opens");
  return cupti;
}

void RegisterOwnBuffers() {
  constexpr size_t kBytes = 1 << 16;
  alignas(8) static uint8_t buffers[64][kBytes];
  static std::atomic<size_t> lent{0};
  const auto request = [](uint8_t** data, size_t* bytes, size_t* max_records) {
    *data = buffers[lent++ % std::size(buffers)];
    std::memset(*data, lends_dirty_buffers ? 0xAB : 0, kBytes);
    *bytes = kBytes;
    *max_records = 0;
  };
  const auto complete = [](CUcontext, uint32_t, uint8_t* data, size_t bytes, size_t valid_bytes) {
    static const auto next = CUPTI_FUNCTION(cuptiActivityGetNextRecord);
    CUpti_Activity* record = nullptr;
    while (bytes == kBytes && next(data, valid_bytes, &record) == CUPTI_SUCCESS) {
      kernels_received += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? 1 : 0;
    }
  };
  Require(CUPTI_FUNCTION(cuptiActivityRegisterCallbacks)(request, complete) == CUPTI_SUCCESS,
          "the other client registers");
}

bool ExpectsZeroedBuffers() {
  uint8_t zeroed = 0;
  size_t size = sizeof zeroed;
  CUPTI_FUNCTION(cuptiActivityGetAttribute)
  (CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &zeroed);
  return zeroed != 0;
}

void LaunchAndWait(const char* scope, int times) {
  GPUSCOPE(scope);
  for (int i = 0; i < times; ++i) {
    Spin(1000);
    Check(cudaDeviceSynchronize());
  }
}

}  // namespace

// It does not subscribe. Argument: "clock" if it brings its own; "loaded" if CUPTI was in the
// process all along, and the library has a buffer out; otherwise "quiet".
SCENARIO(cupti_is_taken_over) {
  const std::string how = Argument(0);
  if (how == "loaded") OpenCupti();
  LaunchAndWait("ours", 5);
  for (int i = 0; i < 2; ++i) FlushUntilDone();
  Require(ExpectsZeroedBuffers() == (how != "loaded"), "the promise is made only when it is safe");
  if (how == "loaded") {
    // Unfinished, so that no flush takes its buffer back first.
    Spin(200'000'000);
    lends_dirty_buffers = true;
  }
  RegisterOwnBuffers();
  if (how == "clock") {
    CUPTI_FUNCTION(cuptiActivityRegisterTimestampCallback)
    ([]() -> uint64_t { return 3 * std::chrono::steady_clock::now().time_since_epoch().count(); });
  }
  for (int waited_ms = 0; ExpectsZeroedBuffers(); waited_ms += 10, SleepMs(10)) {
    Require(waited_ms < 60'000, "the promise of zeroed buffers is withdrawn");
    LaunchAndWait("theirs", 1);
  }
  lends_dirty_buffers = true;
  CUPTI_FUNCTION(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  kernels_received = 0;
  LaunchAndWait("theirs", 7);
  CUPTI_FUNCTION(cuptiActivityFlushAll)(0);
  Require(kernels_received == 7, "the other client is undisturbed");
}

// Prints whether it could subscribe once the library had tried to attach, and what it then found.
SCENARIO(subscribes_after_the_library) {
  cudaStream_t stream = NewStream();
  cudaGraphExec_t graph = CaptureGraph(stream, [&] { Spin(1000, stream); });
  Check(cudaGraphLaunch(graph, stream));
  LaunchAndWait("work", 5);
  CUpti_SubscriberHandle handle = nullptr;
  if (CUPTI_FUNCTION(cuptiSubscribe)(&handle, nullptr, nullptr) != CUPTI_SUCCESS) {
    std::puts("held");
  } else {
    CUpti_ActivityThreadIdType ids = CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    CUPTI_FUNCTION(cuptiGetThreadIdType)(&ids);
    const bool as_new = !ExpectsZeroedBuffers() && ids == CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT;
    std::puts(as_new ? "free" : "free, but changed");
  }
  gpuscope::Stop();
  for (int i = 0; i < 4; ++i) FlushUntilDone();
}

// It switches driver calls off and on while this thread is inside one.
SCENARIO(driver_calls_are_switched_off) {
  LaunchAndWait("before", 5);
  std::atomic<int> rounds{0};
  std::atomic<bool> done{false};
  Spin(300'000'000);
  std::thread other([&] {
    for (; !done; ++rounds, SleepMs(1)) {
      CUPTI_FUNCTION(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_DRIVER);
      CUPTI_FUNCTION(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_DRIVER);
    }
  });
  const int rounds_before = rounds;
  Check(cudaDeviceSynchronize());
  done = true;
  other.join();
  Require(rounds > rounds_before, "the other client ran during the call");
  LaunchAndWait("after", 50);
}
