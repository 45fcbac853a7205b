// Tests that GPU work which PyTorch's profiler lost is marked, and that a healthy trace is not.
#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "support/torch_file.h"
#include "tools/analysis/idle/devices.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

// 40 launches, one every 200 us, whose kernels would keep the GPU busy.
TorchFile LaunchLoop(const std::function<bool(int64_t)>& is_recorded,
                     int64_t origin_us = 1'000'000) {
  TorchFile file(origin_us);
  for (int64_t i = 0; i < 40; ++i) {
    const int launch = file.Launch(200 * i);
    if (is_recorded(i)) file.Kernel(launch, 200 * i + 6, 199);
  }
  return file;
}

TorchFile WholeLoop() {
  return LaunchLoop([](int64_t) { return true; });
}

int64_t IdleNsOfCause(const model::Trace& trace, analysis::IdleCause cause) {
  return analysis::MeasureDevices(analysis::AnalysisContext(trace))
      .at(0)
      .idle_ns[static_cast<size_t>(cause)];
}

TEST(MissingWork, LaunchesWithoutKernelsAreALossAndTheirTimeIsUnknown) {
  const model::Trace trace = LaunchLoop([](int64_t i) { return i < 10 || i >= 30; }).Import();
  EXPECT_THAT(trace.losses, ElementsAre(Pair("gpu_records_missing", 20)));
  EXPECT_EQ(IdleNsOfCause(trace, analysis::IdleCause::kUnknown), 4'001'000);
  EXPECT_EQ(IdleNsOfCause(trace, analysis::IdleCause::kHostCode), 0);
}

TEST(MissingWork, OneKernelOrALongStretchAtEitherEndIsALoss) {
  EXPECT_THAT(LaunchLoop([](int64_t i) { return i != 38; }).Import().losses,
              ElementsAre(Pair("gpu_records_missing", 1)));
  EXPECT_THAT(LaunchLoop([](int64_t i) { return i < 20; }).Import().losses,
              ElementsAre(Pair("gpu_records_missing", 20)));
  EXPECT_THAT(LaunchLoop([](int64_t i) { return i >= 20; }).Import().losses,
              ElementsAre(Pair("gpu_records_missing", 20)));
}

TEST(MissingWork, AStreamThatIsNoLongerUsedHidesNoLoss) {
  TorchFile file = LaunchLoop([](int64_t i) { return i != 20; });
  file.Kernel(file.Launch(-100), -90, 10, /*stream=*/9);
  EXPECT_THAT(file.Import().losses, ElementsAre(Pair("gpu_records_missing", 1)));
}

TEST(MissingWork, LaunchesAtTheEdgesOfARecordingAreNoLoss) {
  EXPECT_THAT(LaunchLoop([](int64_t i) { return i >= 3 && i < 35; }).Import().losses, IsEmpty());
}

// The host runs ahead of some streams, and the profiler keeps only what ended inside its window.
TEST(MissingWork, NoWindowOfAHealthyRunHasALoss) {
  for (int seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
    const int64_t from_us = below(3000);
    const int64_t to_us = from_us + 5000 + below(10'000);
    const int streams = 1 + seed % 3;
    int64_t busy_until_us[3] = {};
    TorchFile file;
    for (int64_t now_us = 0; now_us + 5 < to_us; now_us += 10 + below(60)) {
      const int stream = static_cast<int>(below(streams));
      const int64_t start_us = std::max(busy_until_us[stream], now_us + 6);
      const int64_t duration_us = 1 + below(stream == 0 ? 40 + 4 * seed : 30);
      busy_until_us[stream] = start_us + duration_us;
      const int launch = now_us >= from_us ? file.Launch(now_us) : 1'000'000;
      if (start_us >= from_us && busy_until_us[stream] <= to_us)
        file.Kernel(launch, start_us, duration_us, stream);
    }
    EXPECT_THAT(file.Import().losses, IsEmpty()) << seed;
  }
}

TEST(MissingWork, LaunchesThatQueueNoKernelAreNoLoss) {
  TorchFile file = WholeLoop();
  file.Launch(2010);  // into a capture that began before the trace
  file.Call("cudaStreamEndCapture", 2020);
  file.Call("cudaStreamBeginCapture", 4010);
  file.Launch(4020);
  file.Call("cudaLaunchKernel", 4030, 5, /*thread=*/101);
  file.Call("cudaStreamEndCapture", 4040);
  file.Call("cudaLaunchHostFunc", 4050);
  file.Call("cudaMemsetAsync", 4060);
  file.Event("cuda_runtime", "cudaLaunchKernel", 4070, 5, R"("correlation": 900, "error": 9)");
  EXPECT_THAT(file.Import().losses, IsEmpty());
  file.Call("cudaGraphLaunch", 4080);
  EXPECT_THAT(file.Import().losses, ElementsAre(Pair("gpu_records_missing", 1)));
}

TEST(MissingWork, AKernelWithNoTimesIsOneLossOnAnyClock) {
  for (const int64_t origin_us : {int64_t{1'000'000}, int64_t{1'700'000'000'000'000}}) {
    for (const int64_t duration_us : {int64_t{0}, int64_t{199}, origin_us + 4205}) {
      TorchFile file = LaunchLoop([](int64_t i) { return i != 20; }, origin_us);
      file.Kernel(21, -origin_us, duration_us);
      const model::Trace trace = file.Import();
      EXPECT_THAT(trace.losses, ElementsAre(Pair("invalid_timestamps", 1)));
      EXPECT_EQ(trace.state.until_ns() - trace.state.start_ns(), 8'005'000);
      EXPECT_EQ(IdleNsOfCause(trace, analysis::IdleCause::kUnknown), 201'000);
    }
  }
}

TEST(MissingWork, TimeZeroIsInvalidOnlyFarFromTheOtherRecords) {
  const auto with_rows_at_zero = [](int64_t origin_us) {
    TorchFile file = LaunchLoop([](int64_t) { return true; }, origin_us);
    file.Kernel(file.Launch(-origin_us), -origin_us, 5);
    return file.Import().losses;
  };
  EXPECT_THAT(with_rows_at_zero(10), IsEmpty());
  EXPECT_THAT(with_rows_at_zero(1'700'000'000'000'000), ElementsAre(Pair("invalid_timestamps", 2)));
}

TEST(MissingWork, ATraceWithNoGpuWorkSaysWhy) {
  TorchFile file;
  const auto problem = [&] { return file.Import().state.cupti().problem(); };
  file.Event("cpu_op", "aten::mm", 0, 80);
  EXPECT_THAT(file.Import().losses, ElementsAre(Pair("no_gpu_work", 1)));
  EXPECT_THAT(problem(), HasSubstr("ProfilerActivity.CUDA"));
  file.Call("cudaDeviceSynchronize", 100);
  EXPECT_THAT(problem(), HasSubstr("no launch was recorded"));
  file.Launch(10);
  EXPECT_THAT(problem(), HasSubstr("GPU tracing failed"));
  EXPECT_THAT(file.Import().losses,
              ElementsAre(Pair("gpu_records_missing", 1), Pair("no_gpu_work", 1)));
  file.Member("WARNING",
              R"x(["WARNING:2025-01-01 7:7 init.cpp:9] CUPTI_ERROR_NOT_INITIALIZED (15)"])x");
  EXPECT_THAT(problem(), HasSubstr(R"x(PyTorch says "CUPTI_ERROR_NOT_INITIALIZED (15)")x"));
}

TEST(MissingWork, KinetosLogCountsOnlyWhereItTellsOfALoss) {
  const auto losses = [](const char* level, const std::string& message) {
    TorchFile file = WholeLoop();
    file.Member(level, R"(["Enabling GPU tracing", ")" + message + R"("])");
    return file.Import().losses;
  };
  const auto stopped = ElementsAre(Pair("profiler_stopped", 1));
  EXPECT_THAT(losses("WARNING", "Exceeded max GPU buffer count (33 >= 33) - terminating tracing"),
              stopped);
  EXPECT_THAT(losses("ERROR", "State: CollectTrace stopped by CUPTI."), stopped);
  EXPECT_THAT(losses("INFO", "Record counts: Out-of-range = 0, CUPTI stopped early? = 1"), stopped);
  EXPECT_THAT(losses("WARNING", "Dropped 120 activity records"),
              ElementsAre(Pair("profiler_dropped", 1)));
  EXPECT_THAT(losses("INFO", "Record counts: Out-of-range = 9, CUPTI stopped early? = 0"),
              IsEmpty());
  EXPECT_THAT(losses("INFO", "Tracing to /mnt/dropped/overflow.json"), IsEmpty());
  EXPECT_THAT(losses("WARNING", "CPU activity with pid 0 detected."), IsEmpty());
}

TEST(MissingWork, StepsThatGoOnAfterTheLastCudaCallShowThatTracingStopped) {
  TorchFile file = WholeLoop();
  const auto add_step = [&](int64_t number) {
    file.Event("user_annotation", absl::StrCat("ProfilerStep#", number), 8010 * number, 8000);
    file.Event("cpu_op", "aten::mm", 8010 * number + 10, 20);
  };
  add_step(0);
  add_step(1);
  EXPECT_THAT(file.Import().losses, IsEmpty());
  add_step(2);
  EXPECT_THAT(file.Import().losses, ElementsAre(Pair("profiler_stopped", 1)));
}

}  // namespace
}  // namespace gpuscope::testing
