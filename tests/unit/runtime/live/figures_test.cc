#include <gtest/gtest.h>

#include <random>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/format/copier.h"
#include "runtime/live/gauge_tracker.h"
#include "runtime/live/window.h"
#include "support/trace_builder.h"
#include "tools/analysis/scope_tree.h"

namespace gpuscope::runtime {
namespace {

using base::kSecondNs;
using format::Records;
using testing::TraceBuilder;

constexpr size_t kAmpleBytes = 64 << 20;

class Pipeline {
 public:
  explicit Pipeline(int64_t window_ns, size_t waiting_bytes = kAmpleBytes,
                    size_t window_bytes = kAmpleBytes)
      : joiner_(waiting_bytes), window_(window_ns, window_bytes) {}

  WindowFigures Add(const Records& rows, int64_t until_ns, int64_t settled_ns,
                    const Records& open_scopes = {}, int64_t complete_from_ns = 0) {
    LiveBatch batch;
    batch.CopyRows(rows, open_scopes);
    batch.complete_from_ns = complete_from_ns;
    batch.until_ns = until_ns;
    batch.settled_ns = settled_ns;
    batch.uses_cuda = batch.gpu_traced = true;
    window_.Add(joiner_.Add(std::move(batch)));
    return window_.Measure();
  }

 private:
  Joiner joiner_;
  Window window_;
};

ScopeFigures Row(const WindowFigures& figures, const std::string& path) {
  const auto row = absl::c_find_if(figures.scopes, [&](const auto& r) { return r.path == path; });
  return row == figures.scopes.end() ? ScopeFigures() : *row;
}

// It ends before 250,000 ns.
TraceBuilder RandomProgram(std::mt19937& random) {
  TraceBuilder program;
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (uint32_t thread = 1; thread <= 3; ++thread) {
    int64_t now_ns = 10;
    int64_t range_start_ns = 0;
    for (int step = 0; step < 100; ++step, now_ns += 5) {
      const int64_t start_ns = now_ns;
      for (int64_t part = below(4); part >= 0; --part) {
        const int64_t call_ns = 2 + below(300);
        const uint64_t launch = program.Launch(now_ns + 2, now_ns + 2 + call_ns, thread);
        for (int64_t node = below(3); node >= 0; --node) {
          const int64_t begin_ns = now_ns + 3 + below(part == 0 ? 5000 : 50);
          part == 1 ? program.Kernel(launch, begin_ns, begin_ns + below(200), {"layer"})
                    : program.Kernel(launch, begin_ns, begin_ns + below(200));
        }
        program.Scope(part == 0 ? "last" : "part", now_ns + 1, now_ns + call_ns + 3, thread);
        now_ns += call_ns + 4;
      }
      program.Scope("step", start_ns, now_ns, thread);
      if (step == 10) range_start_ns = start_ns;
      if (step == 60) program.Scope("range", range_start_ns, now_ns, thread).kind = pb::SCOPE_RANGE;
    }
    program.Scope("main", 5, now_ns, thread);
    format::Scope& moved = program.Scope("moved", 100, now_ns, thread);
    moved.kind = pb::SCOPE_RANGE;
    moved.end_thread = 9;
  }
  return program;
}

// Calls and operations each come at any time from their end until CUPTI has settled past them.
WindowFigures Stream(const Records& all, std::mt19937& random) {
  constexpr int64_t kLagNs = 7000;
  Pipeline pipeline(kSecondNs);
  const auto arrival_ns = [&](const auto& row) -> int64_t {
    if constexpr (std::is_same_v<decltype(row), const format::Scope&>) return row.end_ns();
    if constexpr (std::is_base_of_v<format::Interval, std::decay_t<decltype(row)>>) {
      return row.end_ns() + row.start_ns * 7919 % 1500;
    }
    return -1;
  };
  WindowFigures figures;
  for (int64_t from_ns = 0, until_ns = 0; from_ns < 250'000; from_ns = until_ns) {
    until_ns += static_cast<int64_t>(random() % 4000);
    Records rows;
    format::CopyIf(all, rows, [&](const auto& row) {
      return from_ns <= arrival_ns(row) && arrival_ns(row) < until_ns;
    });
    Records open;
    format::Copier(all, open).CopyTable(&Records::scopes, [&](const format::Scope& scope) {
      return scope.start_ns < until_ns && until_ns <= scope.end_ns();
    });
    for (format::Scope& scope : open.scopes) {
      scope.state = pb::SCOPE_OPEN;
      scope.duration_ns = until_ns - scope.start_ns;
      scope.end_thread = 0;
    }
    figures = pipeline.Add(rows, until_ns, until_ns - kLagNs, open);
  }
  return figures;
}

void ExpectSame(const ScopeFigures& row, const analysis::ScopeTotal& total) {
  SCOPED_TRACE(total.path);
  EXPECT_EQ(row.host.count, total.count);
  EXPECT_EQ(row.host.total_ns, total.host_ns);
  EXPECT_EQ(row.gpu.total_ns, total.gpu_ns);
  const auto expect_near = [](int64_t ns, std::optional<int64_t> exact_ns) {
    EXPECT_LE(std::abs(ns - exact_ns.value_or(0)), ns / 200 + 1);
  };
  expect_near(row.host.p50_ns, total.host_p50_ns);
  expect_near(row.host.p99_ns, total.host_p99_ns);
  expect_near(row.gpu.p50_ns, total.gpu_p50_ns);
  expect_near(row.gpu.p99_ns, total.gpu_p99_ns);
}

TEST(LiveFigures, EqualTheWholeTracesHoweverItIsCutIntoBatches) {
  for (uint32_t seed = 1; seed <= 10; ++seed) {
    std::mt19937 random(seed);
    TraceBuilder program = RandomProgram(random);
    const WindowFigures figures = Stream(program.records, random);
    const model::Trace trace = program.Build();
    analysis::ScopeTreeBuilder tree;
    tree.Add(trace);
    const std::vector<analysis::ScopeTotal> totals = tree.Finish();
    ASSERT_EQ(figures.scopes.size(), totals.size());
    for (const analysis::ScopeTotal& total : totals) ExpectSame(Row(figures, total.path), total);
    const model::IntervalSet busy(
        {trace.records.operations.begin(), trace.records.operations.end()});
    EXPECT_EQ(figures.devices.at(0).busy_ns, busy.total_ns());
    EXPECT_EQ(figures.skipped.count, 0);
  }
}

TEST(LiveFigures, TheAutogradThreadWorksForItsCallerEvenIfItsCallsMustWait) {
  Pipeline pipeline(kSecondNs);
  TraceBuilder step;
  step.Scope("step", 10, 90);
  step.Kernel(step.Launch(20, 22), 30, 31);
  step.Kernel(step.Launch(40, 42, /*thread=*/2), 50, 70);
  step.records.threads.push_back({2, step.records.strings.Intern("pt_autograd_0")});
  pipeline.Add(step.records, 100, /*settled_ns=*/5);
  EXPECT_EQ(Row(pipeline.Add({}, 200, 200), "step").gpu.total_ns, 21);
}

TEST(LiveFigures, TheWindowSlidesAndTotalsGoOn) {
  Pipeline pipeline(1000);
  WindowFigures figures;
  for (int64_t now_ns = 0; now_ns < 5000; now_ns += 100) {
    TraceBuilder step;
    step.Scope(now_ns == 0 ? "first" : "step", now_ns, now_ns + (now_ns < 3000 ? 90 : 10));
    step.Kernel(step.Launch(now_ns + 1, now_ns + 2), now_ns + 90, now_ns + 115);
    figures = pipeline.Add(step.records, now_ns + 100, now_ns + 100);
  }
  EXPECT_EQ(figures.from_ns, 4000);
  EXPECT_EQ(figures.traced_ns, 1000);
  EXPECT_EQ(figures.devices.at(0).busy_ns, 250);
  EXPECT_EQ(Row(figures, "step").host.count, 10);
  EXPECT_EQ(Row(figures, "step").host.p99_ns, 10);
  EXPECT_EQ(Row(figures, "step").all_gpu.ns, 49 * 25);
  EXPECT_EQ(Row(figures, "first").host.count, 0);

  figures = pipeline.Add({}, kSecondNs, kSecondNs);
  EXPECT_EQ(figures.devices.at(0).busy_ns, 0);
  EXPECT_EQ(figures.devices.at(0).all_busy_ns, 50 * 25);
}

TEST(LiveFigures, WorkThatArrivesAfterTheCutIsStillBusyTime) {
  Pipeline pipeline(kSecondNs);
  TraceBuilder early;
  early.Kernel(0, 10, 30);
  pipeline.Add(early.records, 100, 100);
  TraceBuilder late;
  late.Kernel(0, 20, 120);
  EXPECT_EQ(pipeline.Add(late.records, 200, 200).devices.at(0).busy_ns, 110);
  EXPECT_EQ(pipeline.Add({}, 300, 300).devices.at(0).busy_ns, 110);
}

TEST(LiveFigures, NamesPastTheLimitShareARowAndOldOnesGiveWay) {
  Pipeline pipeline(100'000);
  TraceBuilder storm;
  for (int64_t i = 0; i < 5000; ++i) storm.Scope(absl::StrCat("name ", i), 2 * i, 2 * i + 1);
  for (int64_t i = 5000; i < 5002; ++i) storm.Scope("steady", 2 * i, 2 * i + 1);
  WindowFigures figures = pipeline.Add(storm.records, 20'000, 20'000);
  EXPECT_EQ(figures.scopes.size(), kMaxLiveScopes + 1);
  EXPECT_EQ(Row(figures, "steady").host.count, 2);
  EXPECT_EQ(Row(figures, "(others)").host.count, 5001 - kMaxLiveScopes);

  TraceBuilder later;
  later.Scope("new", 500'000, 500'001);
  figures = pipeline.Add(later.records, 510'000, 510'000);
  EXPECT_EQ(Row(figures, "new").host.count, 1);
}

TEST(LiveFigures, AScopeThatMayLackWorkGivesNoGpuTime) {
  TraceBuilder program;
  program.Scope("early", 0, 100);
  for (int64_t i = 0; i < 1000; ++i) program.Scope("step", 100 + 10 * i, 109 + 10 * i);
  for (int64_t i = 0; i < 1001; ++i) program.Kernel(program.Launch(95 + 10 * i, 96 + 10 * i), 0, 1);

  WindowFigures figures = Pipeline(kSecondNs).Add(program.records, 20'000, 20'000, {}, 50);
  EXPECT_EQ(Row(figures, "early").host.count, 1);
  EXPECT_EQ(Row(figures, "early").gpu.count, 0);
  EXPECT_EQ(Row(figures, "step").gpu.count, 1000);

  // CUPTI has not settled, and there is no room to wait.
  figures = Pipeline(kSecondNs, 4096).Add(program.records, 20'000, 0);
  EXPECT_GT(Row(figures, "step").host.count, 900);
  EXPECT_EQ(Row(figures, "step").gpu.count, 0);
  EXPECT_EQ(figures.skipped.count, Row(figures, "step").host.count + 1);
}

TEST(LiveFigures, AKernelThatNeverEndsDoesNotStopThem) {
  Pipeline pipeline(100 * kSecondNs);
  TraceBuilder program;
  program.Scope("step", 10, 20);
  EXPECT_EQ(Row(pipeline.Add(program.records, kSecondNs, 5), "step").host.count, 0);
  EXPECT_EQ(Row(pipeline.Add({}, 40 * kSecondNs, 5), "step").host.count, 1);
}

TEST(LiveFigures, AFreeThatArrivesBeforeItsAllocationStillUndoesIt) {
  GaugeTracker tracker(kSecondNs, 100);
  const auto add = [&](pb::MemoryAction action, uint64_t address, int64_t ns, int64_t settled_ns) {
    Records batch;
    batch.memory.push_back(
        {ns, 0, address, 64, 0, 0, 0, 0, static_cast<uint8_t>(action), pb::MEMORY_DEVICE});
    return tracker.Add({}, batch, settled_ns);
  };
  add(pb::MEMORY_FREE, 1, 20, 5);
  add(pb::MEMORY_ALLOCATE, 1, 10, 5);
  EXPECT_EQ(add(pb::MEMORY_ALLOCATE, 2, 30, 40).devices.at(0).allocated_bytes, 64);
}

TEST(Histogram, ShrinksToItsLimitAndStillMerges) {
  Histogram coarse;
  Histogram fine;
  for (int64_t ns = 1; ns <= 100'000; ++ns) (ns % 2 == 0 ? coarse : fine).Add(1'000'000 + 10 * ns);
  coarse.Shrink(20);
  EXPECT_LE(coarse.bins(), 20);
  fine.Merge(coarse);
  EXPECT_EQ(fine.count(), 100'000);
  EXPECT_LE(std::abs(fine.Percentile(50) - 1'500'000), 50'000);

  for (const int64_t ns : {int64_t{0}, int64_t{0}, format::kMaxTimeNs, format::kMaxTimeNs}) {
    coarse.Add(ns);
  }
  coarse.Shrink(1);
  EXPECT_EQ(coarse.bins(), 1);
  EXPECT_GE(coarse.Percentile(50), 0);
}

}  // namespace
}  // namespace gpuscope::runtime
