// Cuts random snapshots out of one run, and tests that merging them gives the run back.
#include "tools/import/native/snapshot_merge.h"

#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "core/format/copier.h"
#include "core/format/encoder.h"
#include "support/sandbox.h"
#include "support/trace_builder.h"
#include "tools/analysis/summary.h"
#include "tools/import/native/load.h"
#include "tools/report/json/report.h"

namespace gpuscope::testing {
namespace {

using ::testing::IsEmpty;
using ::testing::SizeIs;

class SnapshotMerge : public ::testing::Test {
 protected:
  static constexpr int64_t kStepNs = 1'000'000'000;
  static constexpr int64_t kSteps = 40;

  SnapshotMerge() {
    run_.Scope("serve", 1, 2 * kSteps * kStepNs);
    for (int64_t start_ns = kStepNs; start_ns <= kSteps * kStepNs; start_ns += kStepNs) {
      run_.Scope("step", start_ns, start_ns + kStepNs - 10);
      // Two that cannot be told apart.
      for (int i = 0; i < 2; ++i) run_.Scope("instant", start_ns + 1, start_ns + 1);
      const uint64_t launch = run_.Launch(start_ns + 10, start_ns + 20);
      run_.Kernel(launch, start_ns + 30, start_ns + kStepNs / 2);
      const uint32_t stack = run_.records.stacks.Intern({launch});
      run_.records.launch_stacks.push_back({start_ns + 10, launch, stack});
      run_.records.poll_runs.push_back({{start_ns + 40, 10}, 3, 1, 0, stack});
      run_.records.off_cpu.push_back({{start_ns + 60, 10}, 5, 0});
      format::MemoryEvent& block = run_.records.memory.emplace_back();
      block.time_ns = start_ns + 15;
      block.address = block.bytes = launch;
      block.kind = pb::MEMORY_DEVICE;
      if (launch % 7 != 0) continue;
      run_.records.losses.push_back({{start_ns, 5}, launch, run_.records.strings.Intern("lost")});
    }
  }

  // Its ends lie late in a step, when the step's work is over.
  std::string Snapshot(int64_t first_step, int64_t last_step, int64_t uptime_ns = kStepNs) {
    const int64_t from_ns = first_step * kStepNs + kStepNs / 4 * 3;
    const int64_t to_ns = last_step * kStepNs + kStepNs / 4 * 3;
    format::Chunk chunk;
    format::Copier copier(run_.records, chunk.records);
    const auto ends_inside = [&](auto& row) {
      return from_ns < row.end_ns() && row.end_ns() < to_ns;
    };
    copier.CopyTable(&format::Records::scopes, ends_inside);
    copier.CopyTable(&format::Records::calls, ends_inside);
    copier.CopyTable(&format::Records::operations, ends_inside);
    copier.CopyTable(&format::Records::losses, ends_inside);
    copier.CopyTable(&format::Records::poll_runs, ends_inside);
    copier.CopyTable(&format::Records::off_cpu, ends_inside);
    copier.CopyTable(&format::Records::launch_stacks,
                     [&](auto& row) { return from_ns < row.time_ns && row.time_ns < to_ns; });
    chunk.records.graph_edges = {{2, 1}, {3, 1}};
    copier.CopyTable(&format::Records::memory, [&](auto& row) { return row.time_ns < to_ns; });
    format::Copier(run_.records, chunk.open_scopes)
        .CopyTable(&format::Records::scopes,
                   [&](auto& row) { return row.start_ns < to_ns && row.end_ns() >= to_ns; });
    for (format::Scope& scope : chunk.open_scopes.scopes) {
      scope.state = pb::SCOPE_OPEN;
      scope.duration_ns = to_ns - scope.start_ns;
    }
    pb::State& state = chunk.state;
    for (const format::Loss& loss : chunk.records.losses) {
      if (state.losses().empty()) state.add_losses()->set_reason("lost");
      state.mutable_losses(0)->set_count(state.losses(0).count() + loss.count);
    }
    state.set_start_ns(from_ns);
    state.set_until_ns(to_ns);
    state.set_finished(true);
    state.mutable_snapshot()->set_reason("asked");
    state.mutable_clock()->set_monotonic_ns(uptime_ns);
    const std::string path = sandbox_.folder() / absl::StrCat(files_++, ".gpuscope.pb");
    WriteFile(path, format::Encoder().Encode(chunk, 0).value());
    return path;
  }

  static std::string ReportOf(const model::Trace& trace) {
    analysis::SummaryBuilder builder;
    builder.Add("", trace);
    return report::JsonReport(std::move(builder).Finish());
  }

  TraceBuilder run_;
  Sandbox sandbox_;
  int files_ = 0;
};

TEST_F(SnapshotMerge, AnyOverlappingSetReportsAsOneSnapshotOfItsWholeTime) {
  for (uint32_t seed = 1; seed <= 30; ++seed) {
    std::mt19937 random(seed);
    const auto between = [&](int64_t low, int64_t high) {
      return low + static_cast<int64_t>(random() % (high - low + 1));
    };
    int64_t first = between(1, 20);
    int64_t last = first + between(1, 5);
    std::vector<std::string> paths = {Snapshot(first, last)};
    for (int64_t more = between(1, 5); more > 0; --more) {
      const int64_t from = between(std::max<int64_t>(first - 5, 0), last - 1);
      const int64_t to = std::min(std::max(from, first) + between(1, 8), kSteps);
      paths.push_back(Snapshot(from, to));
      first = std::min(first, from);
      last = std::max(last, to);
    }
    std::shuffle(paths.begin(), paths.end(), random);
    const auto sets = import::FindOverlappingSnapshots(paths);
    ASSERT_THAT(sets, SizeIs(1));
    EXPECT_EQ(ReportOf(import::MergeSnapshots(sets[0]).value()),
              ReportOf(import::LoadTrace(Snapshot(first, last)).value()))
        << "seed " << seed;
    const model::Trace merged = import::MergeSnapshots(sets[0]).value();
    EXPECT_THAT(merged.records.launch_stacks, SizeIs(last - first));
    EXPECT_THAT(merged.sampled_stacks, SizeIs(last - first));
    EXPECT_THAT(merged.records.poll_runs, SizeIs(last - first));
    EXPECT_THAT(merged.records.off_cpu, SizeIs(last - first));
    EXPECT_THAT(merged.records.graph_edges, SizeIs(2));
  }
}

TEST_F(SnapshotMerge, SnapshotsOfOtherTimesOrMachinesStayApart) {
  EXPECT_THAT(import::FindOverlappingSnapshots(
                  {Snapshot(1, 5), Snapshot(6, 9), Snapshot(2, 8, /*uptime_ns=*/60 * kStepNs)}),
              IsEmpty());
}

}  // namespace
}  // namespace gpuscope::testing
