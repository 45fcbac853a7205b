#include <gmock/gmock.h>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::SizeIs;

std::vector<int64_t> DurationsIn(const model::Trace& trace) {
  std::vector<int64_t> durations_ns;
  durations_ns.reserve(trace.records.operations.size());
  for (const format::Operation& operation : trace.records.operations)
    durations_ns.push_back(operation.duration_ns);
  return durations_ns;
}

TEST(Windows, CudaProfilerStartAndStopMakeACaptureInManualModeOnly) {
  Sandbox manual;
  manual.Trace(CudaScenario("profiler_window"), OnSimulator({{"GPUSCOPE", "manual"}}));
  EXPECT_THAT(DurationsIn(manual.LoadOnlyTrace()), ElementsAre(2000));
  Sandbox whole_run;
  whole_run.Trace(CudaScenario("profiler_window"), OnSimulator());
  EXPECT_THAT(DurationsIn(whole_run.LoadOnlyTrace()), ElementsAre(1000, 2000, 4000));
}

TEST(Windows, DelayAndDurationBoundTheCapture) {
  Sandbox sandbox;
  sandbox.Trace(HostScenario("until_capture_ends"),
                {{"GPUSCOPE_DELAY", "2s"}, {"GPUSCOPE_DURATION", "1s"}});
  const model::Trace trace = sandbox.LoadOnlyTrace();
  EXPECT_THAT(ScopeCounts(trace), ElementsAre(Key("during")));
  EXPECT_THAT(trace.losses, IsEmpty());
  EXPECT_GE(trace.state.until_ns() - trace.state.start_ns(), 999'000'000);
}

class ManyCaptures : public ::testing::TestWithParam<std::string> {};

TEST_P(ManyCaptures, EachHoldsItsOwnFiveKernelsThoughBuffersAreLate) {
  const int captures = kSanitized ? 100 : 1000;
  Sandbox sandbox;
  sandbox.Trace(CudaScenario("many_captures", {std::to_string(captures)}),
                OnSimulator({{"GPUSCOPE", "manual"},
                             {"GPUSCOPE_SIM_BUFFER_DELAY_MS", "200"},
                             {"GPUSCOPE_FORMAT", "pb"}},
                            GetParam()));
  const std::vector<model::Trace> traces = sandbox.LoadTraces();
  ASSERT_THAT(traces, SizeIs(captures));
  for (const model::Trace& trace : traces) {
    ASSERT_EQ(DurationsIn(trace), std::vector<int64_t>(5, 1000 + trace.state.capture()));
    ASSERT_THAT(trace.losses, IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(Cupti, ManyCaptures, ::testing::Values("12.6", "13.0"));

}  // namespace
}  // namespace gpuscope::testing
