// Callbacks, the buffer protocol, clocks, and the rules that end in an abort.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "tests/harness.h"

namespace sim {
namespace {

using testing::ElementsAre;

constexpr auto kKernel = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
constexpr uint32_t kForced = CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;

void SpinAndWait(int count) {
  for (int i = 0; i < count; ++i) ASSERT_OK(Spin(i + 1));
  ASSERT_OK(cudaDeviceSynchronize());
}

void TraceOneKernel() {
  Client::Get().Attach({kKernel});
  SpinAndWait(1);
  cuptiActivityFlushAll(0);
}

TEST(SimCallbacks, ADriverCallNestsInItsRuntimeCall) {
  for (const size_t nested : {0, 1}) {
    ExpectPasses({"NESTED_RECORDS=" + std::to_string(nested), "FIRST_CORRELATION=77"}, [=] {
      static std::vector<std::string> seen;
      Client::Get().on_callback = [](auto domain, auto /*id*/, const void* data) {
        if (domain == CUPTI_CB_DOMAIN_RESOURCE) return;
        const auto* call = static_cast<const CUpti_CallbackData*>(data);
        EXPECT_EQ(call->correlationId, 77U);
        seen.push_back((call->callbackSite == CUPTI_API_ENTER ? "+" : "-") +
                       std::string(call->functionName));
      };
      Client::Get().Attach();
      DeviceMemory(1);
      EXPECT_THAT(seen,
                  ElementsAre("+cudaMalloc", "+cuMemAlloc_v2", "-cuMemAlloc_v2", "-cudaMalloc"));
      EXPECT_EQ(Client::Get().Records<CUpti_Activity>(CUPTI_ACTIVITY_KIND_DRIVER).size(), nested);
    });
  }
}

TEST(SimRecords, IdsWrapAndEnablingAKindResetsItsFilter) {
  ExpectPasses({"FIRST_CORRELATION=4294967294"}, [] {
    Client::Get().Attach();
    ASSERT_OK(cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaFree_v3020, 0));
    cudaFree(nullptr);
    ASSERT_OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
    cudaFree(nullptr);
    cudaFree(nullptr);
    ASSERT_OK(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_RUNTIME));
    cudaFree(nullptr);
    const auto calls = Client::Get().Records<CUpti_ActivityAPI>(CUPTI_ACTIVITY_KIND_RUNTIME);
    ASSERT_EQ(calls.size(), 2U);
    EXPECT_EQ(calls[0].correlationId, UINT32_MAX);
    EXPECT_EQ(calls[1].correlationId, 1U);
    EXPECT_EQ(calls[1].threadId, static_cast<uint32_t>(gettid()));
  });
}

TEST(SimRecords, UnfinishedQueriesCanBeLeftOut) {
  ExpectPasses({}, [] {
    Client::Get().Attach({CUPTI_ACTIVITY_KIND_SYNCHRONIZATION});
    ASSERT_OK(Spin(kHourNs));
    cudaStreamQuery(nullptr);
    ASSERT_OK(cuptiActivityEnableAllSyncRecords(0));
    cudaStreamQuery(nullptr);
    EXPECT_EQ(Client::Get().Records<CUpti_Activity>(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION).size(),
              1U);
  });
}

TEST(SimBuffers, OneRunningKernelWithholdsItsBufferUntilForced) {
  for (const std::string mode : {"zero", "started"}) {
    ExpectPasses({"FORCED_FLUSH=" + mode}, [&] {
      Client::Get().Attach({kKernel});
      SpinAndWait(1);
      ASSERT_OK(Spin(kHourNs));
      usleep(1'000);
      EXPECT_TRUE(Client::Get().Kernels().empty());
      const auto kernels = Client::Get().Kernels(kForced);
      ASSERT_EQ(kernels.size(), 2U);
      EXPECT_NE(kernels[0].end, 0U);
      EXPECT_EQ(kernels[1].start != 0, mode == "started");
      EXPECT_EQ(kernels[1].end, 0U);
    });
  }
  ExpectPasses({"FORCED_FLUSH=blocks"}, [] {
    Client::Get().Attach({kKernel});
    ASSERT_OK(Spin(30'000'000));
    EXPECT_NE(Client::Get().Kernels(kForced).at(0).end, 0U);
    EXPECT_EQ(cudaStreamQuery(nullptr), cudaSuccess);
  });
}

TEST(SimBuffers, ARunningKernelHoldsBackTheLaterBuffersOfItsQueue) {
  const auto expect_returned = [](const SettingList& settings, size_t same_thread, size_t other) {
    ExpectPasses(settings, [&] {
      Client& client = Client::Get();
      client.buffer_bytes = 256;  // One kernel each.
      client.Attach({kKernel});
      ASSERT_OK(Spin(kHourNs, NewStream()));
      const auto work = [] {
        ASSERT_OK(cudaSetDevice(0));
        cudaStream_t stream = NewStream();
        for (int i = 0; i < 5; ++i) ASSERT_OK(Spin(1, stream));
        ASSERT_OK(cudaStreamSynchronize(stream));
      };
      work();
      EXPECT_EQ(client.Kernels().size(), same_thread);
      std::thread(work).join();
      EXPECT_EQ(client.Kernels().size(), same_thread + other);
      EXPECT_EQ(client.Kernels(kForced).size(), 11U);
    });
  };
  expect_returned({"CUPTI=12.9"}, 0, 0);
  expect_returned({"CUPTI=13.0"}, 0, 5);  // Each thread has a queue.
  expect_returned({"CUPTI=12.9", "UNFINISHED_HOLDS=buffer"}, 5, 5);
}

TEST(SimBuffers, AfterARefusalNothingMovesUntilAFlush) {
  ExpectPasses({"BUFFER_DELAY_MS=0"}, [] {
    Client& client = Client::Get();
    client.buffer_bytes = 256;
    client.Attach({kKernel});
    ASSERT_OK(Spin(1));
    client.requests_to_refuse = 1;
    SpinAndWait(1);
    usleep(20'000);
    EXPECT_TRUE(client.Returned().empty());
    EXPECT_EQ(client.Kernels().size(), 1U);
  });
}

TEST(SimCallbacks, DisablingAFilteredCallAgainDropsItsCallback) {
  for (const std::string switches : {"counted", "separate"}) {
    ExpectPasses({"CALL_SWITCHES=" + switches}, [&] {
      constexpr auto kFree = CUPTI_RUNTIME_TRACE_CBID_cudaFree_v3020;
      static int callbacks = 0;
      Client::Get().on_callback = [](auto domain, auto id, const void* /*data*/) {
        callbacks += domain == CUPTI_CB_DOMAIN_RUNTIME_API && id == kFree;
      };
      Client::Get().Attach({CUPTI_ACTIVITY_KIND_RUNTIME});
      ASSERT_OK(cuptiActivityEnableRuntimeApi(kFree, 0));
      cudaFree(nullptr);
      EXPECT_EQ(callbacks, 2);
      ASSERT_OK(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_RUNTIME));
      cudaFree(nullptr);
      EXPECT_EQ(callbacks, switches == "counted" ? 2 : 4);
    });
  }
}

TEST(SimRecords, DisablingDriverCallsInsideOneLeavesItsThreadOneId) {
  for (const std::string release : {"12.9", "13.0", "13.2", "13.5"}) {
    ExpectPasses({"CUPTI=" + release}, [&] {
      Client::Get().on_callback = [](auto domain, auto id, const void* /*data*/) {
        if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id != CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2)
          return;
        cuptiActivityDisable(CUPTI_ACTIVITY_KIND_DRIVER);
      };
      Client::Get().Attach({kKernel, CUPTI_ACTIVITY_KIND_DRIVER});
      DeviceMemory(1);
      SpinAndWait(2);
      const auto kernels = Client::Get().Kernels();
      EXPECT_EQ(kernels.at(0).correlationId == kernels.at(1).correlationId,
                release == "13.0" || release == "13.2");
    });
  }
}

TEST(SimBuffers, FullOnesArriveUnaskedShuffledAndFromAnotherThread) {
  for (const std::string order : {"shuffled", "fifo"}) {
    ExpectPasses({"BUFFER_ORDER=" + order, "BUFFER_DELAY_MS=3600000"}, [&] {
      Client& client = Client::Get();
      client.buffer_bytes = 256;  // One kernel each.
      client.Attach({kKernel});
      SpinAndWait(100);
      while (client.Returned().empty()) usleep(1'000);
      EXPECT_NE(client.Returned()[0].returned_on, std::this_thread::get_id());
      const auto kernels = client.Kernels();
      EXPECT_EQ(kernels.size(), 100U);
      const auto by_start = [](const auto& a, const auto& b) { return a.start < b.start; };
      EXPECT_EQ(std::is_sorted(kernels.begin(), kernels.end(), by_start), order == "fifo");
    });
  }
}

TEST(SimBuffers, AFlushCanDeliverOnEitherThread) {
  for (const std::string thread : {"worker", "caller"}) {
    ExpectPasses({"FLUSH_THREAD=" + thread}, [&] {
      TraceOneKernel();
      EXPECT_EQ(Client::Get().Returned().at(0).returned_on == std::this_thread::get_id(),
                thread == "caller");
    });
  }
}

TEST(SimBuffers, ManyThreadsLoseNothing) {
  ExpectPasses({}, [] {
    Client::Get().buffer_bytes = 4096;
    Client::Get().Attach();
    ASSERT_OK(cuInit(0));
    std::vector<std::thread> threads(4);
    for (auto& thread : threads) thread = std::thread(SpinAndWait, 500);
    for (int i = 0; i < 20; ++i) cuptiActivityFlushAll(0);
    for (auto& thread : threads) thread.join();
    EXPECT_EQ(Client::Get().Kernels().size(), 2000U);
  });
}

TEST(SimBuffers, DropsAreCountedOnce) {
  const Outcome outcome = ExpectPasses({"DROPPED=500"}, [] {
    Client::Get().requests_to_refuse = 2;
    Client::Get().Attach({kKernel});
    SpinAndWait(5);
    EXPECT_EQ(Client::Get().Kernels().size(), 3U);
    for (const size_t expected : {502, 0}) {
      size_t dropped = 1;
      ASSERT_OK(cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped));
      EXPECT_EQ(dropped, expected);
    }
  });
  EXPECT_THAT(outcome.log,
              testing::HasSubstr(R"("produced":{"CONCURRENT_KERNEL":5},"dropped":)"
                                 R"({"CONCURRENT_KERNEL":2},"enabled":["CONCURRENT_KERNEL"],)"
                                 R"("buffers_requested":3,"buffers_refused":2)"));
}

TEST(SimClock, StartsSkewsAndSteps) {
  constexpr uint64_t kStartNs = 1'800'000'000'000'000'000;
  ExpectPasses({"CLOCK_START_NS=" + std::to_string(kStartNs), "SKEW_NS=" + std::to_string(kHourNs),
                "CLOCK_STEP_NS=-" + std::to_string(10 * kHourNs), "CLOCK_STEP_AFTER_KERNELS=2"},
               [] {
                 Client::Get().Attach({kKernel});
                 SpinAndWait(3);
                 std::vector<uint64_t> hours_early;
                 for (const auto& kernel : Client::Get().Kernels()) {
                   hours_early.push_back((kStartNs + kHourNs / 2 - kernel.end) / kHourNs);
                 }
                 EXPECT_THAT(hours_early, ElementsAre(1, 1, 11));
               });
}

TEST(SimClock, RecordsCarryTheClientsClock) {
  ExpectPasses({}, [] {
    constexpr uint64_t kTicksPerNs = 3;
    constexpr uint64_t kSpinNs = 2'000'000;
    const auto read = []() -> uint64_t {
      return kTicksPerNs * std::chrono::steady_clock::now().time_since_epoch().count();
    };
    ASSERT_OK(cuptiActivityRegisterTimestampCallback(read));
    Client::Get().Attach({kKernel, CUPTI_ACTIVITY_KIND_RUNTIME});
    const uint64_t before = read();
    ASSERT_OK(cudaFree(nullptr));
    ASSERT_OK(Spin(kSpinNs));
    ASSERT_OK(cudaDeviceSynchronize());
    usleep(1'000);
    uint64_t after = 0;
    ASSERT_OK(cuptiGetTimestamp(&after));
    EXPECT_LE(after, read());
    const auto kernel = Client::Get().Kernels().at(0);
    const auto wait = Client::Get().Records<CUpti_ActivityAPI>(CUPTI_ACTIVITY_KIND_RUNTIME).back();
    EXPECT_NEAR(static_cast<double>(kernel.end - kernel.start), kTicksPerNs * kSpinNs,
                kSpinNs / 100.0);
    EXPECT_LT(before, kernel.start);
    EXPECT_LE(kernel.end, wait.end);
    EXPECT_LT(wait.end, after);
  });
}

TEST(SimRecords, ACallNamesTheTopOfEachStackOfExternalIds) {
  ExpectPasses({"FIRST_CORRELATION=50"}, [] {
    constexpr auto kFirst = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0;
    constexpr auto kSecond = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM1;
    Client::Get().Attach({CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION});
    ASSERT_OK(cuptiActivityPushExternalCorrelationId(kFirst, 1));
    ASSERT_OK(cuptiActivityPushExternalCorrelationId(kFirst, 2));
    cudaFree(nullptr);
    std::thread([] { cudaFree(nullptr); }).join();
    uint64_t popped = 0;
    ASSERT_OK(cuptiActivityPopExternalCorrelationId(kFirst, &popped));
    EXPECT_EQ(popped, 2U);
    EXPECT_EQ(cuptiActivityPopExternalCorrelationId(kSecond, &popped), CUPTI_ERROR_QUEUE_EMPTY);
    ASSERT_OK(cuptiActivityPushExternalCorrelationId(kSecond, 3));
    cudaFree(nullptr);
    std::vector<std::string> pairs;
    for (const auto& record : Client::Get().Records<CUpti_ActivityExternalCorrelation>(
             CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION)) {
      pairs.push_back(std::to_string(record.correlationId) + ":" +
                      std::to_string(record.externalId));
    }
    EXPECT_THAT(pairs, ElementsAre("50:2", "52:1", "52:3"));
  });
}

TEST(SimRules, CallbacksMustNotCallBack) {
  ExpectAborts({}, "cudaFree was called from a CUPTI callback", [] {
    Client::Get().on_callback = [](auto...) { cudaFree(nullptr); };
    TraceOneKernel();
  });
  ExpectAborts({}, "forbidden in buffer and resource callbacks", [] {
    Client::Get().on_return = [] { cuptiActivityFlushAll(0); };
    TraceOneKernel();
  });
}

TEST(SimRules, HoldingACallbacksLockIsADeadlock) {
  ExpectAborts({"DEADLOCK_MS=50"}, "a lock that a callback takes", [] {
    static std::mutex mutex;
    Client::Get().on_return = [] { const std::lock_guard lock(mutex); };
    const std::lock_guard lock(mutex);
    TraceOneKernel();
  });
}

TEST(SimRules, AttributesBindTheClient) {
  const auto set = [](CUpti_ActivityAttribute attribute) {
    uint8_t on = 1;
    size_t size_bytes = sizeof on;
    cuptiActivitySetAttribute(attribute, &size_bytes, &on);
  };
  ExpectAborts({}, "was not zeroed", [&] {
    set(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER);
    TraceOneKernel();
  });
  // PyTorch's profiler sets it for each session, though its callbacks are registered by then.
  ExpectPasses({"CUPTI=12.9"}, [&] {
    Client::Get().Attach({kKernel});
    set(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER);
  });
  ExpectAborts({"CUPTI=12.9"}, "must not change while CUPTI holds a buffer", [&] {
    Client::Get().Attach({kKernel});
    SpinAndWait(1);
    set(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER);
  });
}

TEST(SimRules, OldReleasesAreFragile) {
  const auto refuse = [] {
    Client::Get().requests_to_refuse = 1;
    TraceOneKernel();
  };
  ExpectAborts({"CUPTI=12.8"}, "refusing a buffer", refuse);
  ExpectPasses({"CUPTI=12.9"}, refuse);
  const auto disable = [] { ASSERT_OK(cuptiActivityDisable(kKernel)); };
  ExpectAborts({"CUPTI=12.9"}, "disabling CONCURRENT_KERNEL", disable);
  ExpectPasses({"CUPTI=13.0"}, disable);
}

TEST(SimRules, FlushesNeedALiveCuda) {
  ExpectAborts({}, "never been used", [] {
    Client::Get().Attach();
    cuptiActivityFlushAll(0);
  });
  const auto flush_late = [] {
    std::atexit([] { cuptiActivityFlushAll(kForced); });
    TraceOneKernel();
  };
  ExpectPasses({}, flush_late);
  ExpectAborts({"LATE_FLUSH=aborts"}, "after CUDA's own exit handler", flush_late);
  ExpectPasses({}, [] {
    TraceOneKernel();
    ExpectAborts({}, "in a forked child", [] { cuptiActivityFlushAll(0); });
  });
}

TEST(SimRules, ABadSettingIsNamed) {
  ExpectAborts({"DEVICES=many"}, "GPUSCOPE_SIM_DEVICES must be a number", [] { cuInit(0); });
}

TEST(SimFaults, TheLoserToARivalMustKeepOff) {
  ExpectAborts({"RIVAL=1"}, "would disturb the profiler", [] {
    CUpti_SubscriberHandle handle = nullptr;
    ASSERT_EQ(cuptiSubscribe(&handle, nullptr, nullptr),
              CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
    cuptiActivityEnable(kKernel);
  });
}

TEST(SimFaults, AFatalErrorEndsTracing) {
  ExpectAborts({"FATAL_AFTER_RECORDS=3"}, "cuptiActivityFlushAll was called after a fatal", [] {
    static int errors = 0;
    Client::Get().on_callback = [](auto domain, auto id, const void* /*data*/) {
      errors += domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR;
    };
    Client::Get().Attach({kKernel});
    SpinAndWait(10);
    ASSERT_EQ(errors, 1);
    ASSERT_EQ(Client::Get().Returned().at(0).bytes.size(), 3 * sizeof(CUpti_ActivityKernel10));
    cuptiActivityFlushAll(0);
  });
}

}  // namespace
}  // namespace sim
