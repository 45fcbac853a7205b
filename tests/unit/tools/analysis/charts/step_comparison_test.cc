#include "tools/analysis/charts/step_comparison.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <map>
#include <optional>

#include "support/host_timeline.h"
#include "tools/analysis/prediction/edits.h"

namespace gpuscope::testing {
namespace {

using analysis::BarKind;
using analysis::StepComparison;
using analysis::StepDrawing;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class StepComparisons : public ::testing::Test {
 protected:
  const analysis::Pricer& Replay() {
    return pricer_.emplace(context_.emplace(trace_.emplace(builder_.Build())));
  }

  // Positions in the graph's calls.
  std::vector<uint32_t> CallsNamed(absl::string_view name) const {
    std::vector<uint32_t> calls;
    for (uint32_t i = 0; i < pricer_->graph.calls.size(); ++i) {
      if (trace_->records.strings[pricer_->graph.calls[i].name] == name) calls.push_back(i);
    }
    return calls;
  }

  StepComparison WithoutSyncs() {
    const analysis::Pricer& pricer = Replay();
    return CompareStep(pricer, RemoveWaits(pricer, CallsNamed("cudaStreamSynchronize"))).value();
  }

  static std::vector<std::string> Labels(const StepDrawing& drawing) {
    std::vector<std::string> labels;
    labels.reserve(drawing.lanes.size());
    for (const analysis::DrawnLane& lane : drawing.lanes) labels.push_back(lane.label);
    return labels;
  }

  // The kinds of bar that have a millisecond or more of the critical path.
  static std::vector<BarKind> CriticalKinds(const StepDrawing& drawing) {
    std::map<BarKind, int64_t> by_kind_ns;
    for (const analysis::DrawnLane& lane : drawing.lanes) {
      for (const analysis::Bar& bar : lane.bars) by_kind_ns[bar.kind] += bar.critical_ns;
    }
    std::vector<BarKind> kinds;
    for (const auto& [kind, ns] : by_kind_ns) {
      if (ns >= kMs) kinds.push_back(kind);
    }
    return kinds;
  }

  static std::vector<std::string> Changed(const StepComparison& chart, const StepDrawing& drawing) {
    std::vector<std::string> names;
    for (const analysis::DrawnLane& lane : drawing.lanes) {
      for (const analysis::Bar& bar : lane.bars) {
        if (bar.blamed) names.push_back(chart.names[bar.name]);
      }
    }
    return names;
  }

  TraceBuilder builder_;
  HostTimeline host_{builder_};
  std::optional<model::Trace> trace_;
  std::optional<analysis::AnalysisContext> context_;
  std::optional<analysis::Pricer> pricer_;
};

TEST_F(StepComparisons, WithoutAWaitTheHostCodeLeavesTheCriticalPath) {
  host_.Steps(10, [&] {
    host_.Kernel(20 * kMs, "gemm");
    host_.Block();
    host_.Scope("prepare", [&] { host_.Compute(8 * kMs); });
  });
  const StepComparison chart = WithoutSyncs();
  EXPECT_EQ(chart.extent, StepComparison::Extent::kStep);
  EXPECT_EQ(chart.recorded.length_ns, 28 * kMs + HostTimeline::kCallNs + HostTimeline::kLatencyNs);
  EXPECT_LE(std::abs(chart.predicted.length_ns - 20 * kMs), 5 * kUs);
  EXPECT_THAT(CriticalKinds(chart.recorded), ElementsAre(BarKind::kKernel, BarKind::kHostCode));
  EXPECT_THAT(CriticalKinds(chart.predicted), ElementsAre(BarKind::kKernel));
  EXPECT_EQ(chart.recorded.critical_host_ns, 8 * kMs + HostTimeline::kCallNs);
  EXPECT_EQ(chart.predicted.critical_host_ns, 0);
  EXPECT_THAT(Changed(chart, chart.recorded), ElementsAre("cudaStreamSynchronize"));
  EXPECT_THAT(Changed(chart, chart.predicted), IsEmpty());
  ASSERT_THAT(Labels(chart.predicted), ElementsAre("thread 1", "stream 0"));
  // The step is early enough that the host still works beside the kernel.
  EXPECT_EQ(chart.names[chart.predicted.lanes[0].bars.at(0).name], "prepare");
}

TEST_F(StepComparisons, ARareFaultIsDrawnWhereItOccursAndNotAtItsWorst) {
  const std::map<int, int64_t> pauses_ns = {{20, 9 * kMs}, {31, 6 * kMs}, {45, 6 * kMs}};
  int step = 0;
  host_.Steps(60, [&] {
    host_.Kernel(10 * kMs);
    host_.Block();
    if (const auto pause = pauses_ns.find(step++); pause != pauses_ns.end())
      host_.Call("cudaMalloc", pause->second);
  });
  const analysis::Pricer& pricer = Replay();
  const StepComparison chart =
      CompareStep(pricer, analysis::RemoveCalls(pricer.graph, CallsNamed("cudaMalloc"))).value();
  EXPECT_EQ(chart.step, 31U);
  EXPECT_EQ(chart.recorded.length_ns - chart.predicted.length_ns, 6 * kMs);
  EXPECT_THAT(Changed(chart, chart.recorded), ElementsAre("cudaMalloc"));
}

TEST_F(StepComparisons, AMovedCopyRunsBesideTheKernelOnALaneOfItsOwn) {
  host_.Steps(10, [&] {
    host_.Kernel(10 * kMs);
    host_.Download(pb::MEMORY_PINNED, 4 * kMs);
  });
  const analysis::Pricer& pricer = Replay();
  const StepComparison chart =
      CompareStep(pricer, OverlapTransfers(pricer, CallsNamed("cudaMemcpy"))).value();
  EXPECT_THAT(Labels(chart.recorded), ElementsAre("thread 1", "stream 0"));
  EXPECT_THAT(CriticalKinds(chart.recorded), ElementsAre(BarKind::kKernel, BarKind::kCopy));
  EXPECT_LE(std::abs(chart.predicted.length_ns - 10 * kMs), 20 * kUs);
  EXPECT_THAT(CriticalKinds(chart.predicted), ElementsAre(BarKind::kKernel));
  ASSERT_THAT(Labels(chart.predicted), ElementsAre("thread 1", "stream 0", "new: downloads"));
  EXPECT_EQ(chart.predicted.lanes[2].bars.at(0).kind, BarKind::kCopy);
  EXPECT_TRUE(chart.predicted.lanes[2].bars.at(0).blamed);
}

TEST_F(StepComparisons, ThreadsThatSharedAStreamGetOneEach) {
  HostTimeline other(builder_, 2);
  other.Compute(kMs);
  for (int step = 0; step < 10; ++step) {
    for (HostTimeline* host : {&host_, &other}) {
      host->gpu_free_ns = std::max(host_.gpu_free_ns, other.gpu_free_ns);
      host->Steps(1, [&] {
        host->Kernel(5 * kMs);
        host->Block();
      });
    }
  }
  format::Shape one_block = builder_.records.shapes[builder_.records.operations[0].shape];
  one_block.grid[0] = one_block.grid[1] = one_block.grid[2] = 1;
  for (format::Operation& operation : builder_.records.operations)
    operation.shape = builder_.records.shapes.Intern(one_block);
  replay::Edit edit;
  edit.own_streams = true;
  const StepComparison chart = CompareStep(Replay(), edit).value();
  EXPECT_THAT(Labels(chart.recorded), ElementsAre("thread 1", "thread 2", "stream 0"));
  EXPECT_THAT(Labels(chart.predicted), ElementsAre("thread 1", "thread 2", "new: 1", "new: 2"));
  EXPECT_LE(std::abs(chart.recorded.length_ns - 10 * kMs), 20 * kUs);
  EXPECT_LE(std::abs(chart.predicted.length_ns - 5 * kMs), 20 * kUs);
}

TEST_F(StepComparisons, StepsThatComeToRunBesideOthersAreDrawnWithThem) {
  host_.Steps(10, [&] { host_.Kernel(10 * kMs); });
  host_.Steps(10, [&] { host_.Download(pb::MEMORY_PINNED, 4 * kMs); });
  const analysis::Pricer& pricer = Replay();
  const StepComparison chart =
      CompareStep(pricer, OverlapTransfers(pricer, CallsNamed("cudaMemcpy"))).value();
  EXPECT_LT(chart.step, 10U);
  EXPECT_EQ(chart.last_step, 19U);
  EXPECT_LE(std::abs(chart.recorded.length_ns - chart.predicted.length_ns - 40 * kMs), kMs);
  EXPECT_THAT(CriticalKinds(chart.predicted), ElementsAre(BarKind::kKernel));
}

TEST_F(StepComparisons, AHugeStepIsMergedAndStillCounted) {
  constexpr int64_t kKernels = 10'000;
  host_.Steps(5, [&] {
    for (int i = 0; i < kKernels; ++i) host_.Kernel(i % 50 == 0 ? 2 * kMs : 10 * kUs);
    host_.Block();
    host_.Compute(30 * kMs);
  });
  const StepComparison chart = WithoutSyncs();
  size_t bars = 0;
  for (const StepDrawing* drawing : {&chart.recorded, &chart.predicted}) {
    for (const analysis::DrawnLane& lane : drawing->lanes) bars += lane.bars.size();
    int64_t kernels = 0, critical_ns = 0;
    for (const analysis::Bar& bar : drawing->lanes.back().bars) {
      kernels += static_cast<int64_t>(bar.count);
      critical_ns += bar.critical_ns;
    }
    EXPECT_EQ(kernels, kKernels);
    EXPECT_EQ(critical_ns, 498 * kMs);
  }
  EXPECT_LE(bars, StepComparison::kMaxBars);
}

TEST_F(StepComparisons, OfManyStreamsThoseOnTheCriticalPathAreKept) {
  host_.Steps(10, [&] {
    int64_t end_ns = 0;
    for (uint32_t stream = 1; stream <= 20; ++stream) {
      host_.gpu_free_ns = 0;
      host_.Kernel(stream == 17 ? 9 * kMs : kMs);
      format::Operation& operation = builder_.records.operations.back();
      format::Shape shape = builder_.records.shapes[operation.shape];
      shape.stream = stream;
      operation.shape = builder_.records.shapes.Intern(shape);
      end_ns = std::max(end_ns, host_.gpu_free_ns);
    }
    host_.gpu_free_ns = end_ns;
    host_.Block("cudaDeviceSynchronize");
    host_.Call("cudaMalloc", 3 * kMs);
  });
  const analysis::Pricer& pricer = Replay();
  const StepComparison chart =
      CompareStep(pricer, analysis::RemoveCalls(pricer.graph, CallsNamed("cudaMalloc"))).value();
  EXPECT_THAT(Labels(chart.recorded), ::testing::Contains("stream 17"));
  EXPECT_EQ(chart.recorded.lanes.size(), 7U);
  EXPECT_EQ(chart.recorded.lanes_left_out, 14U);
}

TEST_F(StepComparisons, AnEditThatGainsNothingHasNoDrawing) {
  host_.Steps(10, [&] { host_.Kernel(kMs); });
  EXPECT_FALSE(CompareStep(Replay(), {}).has_value());
}

}  // namespace
}  // namespace gpuscope::testing
