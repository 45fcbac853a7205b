// Tests the idle time of devices that are too many to be split into pieces.
#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "support/host_timeline.h"
#include "tools/analysis/idle/devices.h"

namespace gpuscope::testing {
namespace {

// Two threads feed the devices in turn, with pauses in which no scope is open.
model::Trace ManyDevices(uint32_t devices, uint32_t scope_names) {
  TraceBuilder builder;
  std::mt19937 random(1);
  int64_t now_ns = kMs;
  for (uint32_t turn = 0; turn < 3 * devices; ++turn) {
    HostTimeline host(builder, 1 + random() % 2, turn % devices);
    host.now_ns = now_ns;
    host.Scope(absl::StrCat("part", turn % scope_names), [&] {
      host.Compute(random() % kMs);
      if (random() % 4 == 0) host.Call("cudaMalloc", 7 * kUs);
      host.Kernel(20 * kUs);
      if (random() % 4 == 0) host.Block();
    });
    now_ns = host.now_ns + static_cast<int64_t>(random() % 2) * kUs;
  }
  return builder.Build();
}

TEST(IdleTotals, SummingAGapAgreesWithSplittingIt) {
  const model::Trace trace = ManyDevices(analysis::kMaxSplitDevices + 40, 5);
  const analysis::AnalysisContext context(trace);
  EXPECT_EQ(context.idle.pieces.size(), analysis::kMaxSplitDevices);
  ASSERT_EQ(context.idle.summed.size(), 40U);
  analysis::GapSplitter splitter(trace, context.call_role, context.idle.call_blocks);
  std::map<uint32_t, analysis::IdlePieces> pieces;
  analysis::ForEachIdleGap(trace, [&](const analysis::IdleGap& gap) {
    if (!context.idle.summed.contains(gap.device)) return;
    splitter.Split(gap, gap, [&](const auto& piece) { pieces[gap.device].Add(piece); });
  });
  for (const auto& [device, summed] : context.idle.summed) {
    const analysis::IdleTotals split = SumPieces(trace, context.steps, pieces[device]);
    EXPECT_EQ(summed.all_ns, split.all_ns);
    EXPECT_EQ(summed.host_code_ns, split.host_code_ns);
  }
}

TEST(IdleTotals, AScopeForEachDeviceDoesNotMakeTheResultQuadratic) {
  const model::Trace trace = ManyDevices(300, 300);
  for (const analysis::DeviceStats& device : MeasureDevices(analysis::AnalysisContext(trace))) {
    EXPECT_LE(device.host_code_ns.size(), analysis::GapSummer::kMaxPaths);
    EXPECT_EQ(absl::c_accumulate(device.idle_ns, int64_t{0}), device.span_ns - device.busy_ns);
  }
}

}  // namespace
}  // namespace gpuscope::testing
