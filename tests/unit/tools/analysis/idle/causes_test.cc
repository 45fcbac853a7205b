// The table of idle time, which describes a trace and predicts nothing.
#include <gmock/gmock.h>

#include <numeric>

#include "support/host_timeline.h"
#include "support/random_chunk.h"
#include "tools/analysis/idle/devices.h"

namespace gpuscope::testing {
namespace {

using analysis::IdleCause;

class IdleTable : public ::testing::Test {
 protected:
  void Measure() {
    const model::Trace trace = builder_.Build();
    devices_ = analysis::MeasureDevices(analysis::AnalysisContext(trace));
  }
  int64_t IdleNs(IdleCause cause) const {
    return devices_.at(0).idle_ns[static_cast<size_t>(cause)];
  }

  TraceBuilder builder_;
  HostTimeline host_{builder_};
  std::vector<analysis::DeviceStats> devices_;
};

TEST_F(IdleTable, AFreeThatOutlastsTheWorkIsAllocation) {
  host_.Steps(10, [&] {
    host_.Kernel(5 * kMs);
    host_.Block("cudaFree", kMs);
    host_.Kernel(kMs);
  });
  Measure();
  EXPECT_EQ(IdleNs(IdleCause::kAllocation), 10 * kMs);
}

TEST_F(IdleTable, ASlowFirstStepIsNotSteady) {
  int step = 0;
  host_.Steps(20, [&] {
    host_.Kernel(kMs);
    host_.Block();
    if (step++ == 0) host_.Compute(500 * kMs);
    host_.Kernel(kMs);
  });
  Measure();
  EXPECT_EQ(IdleNs(IdleCause::kHostCode), 500 * kMs);
  EXPECT_EQ(devices_[0].steady_idle_ns[static_cast<size_t>(IdleCause::kHostCode)], 0);
}

TEST_F(IdleTable, ShortGapsAreSplitIntoLaunchingAndLatency) {
  host_.Steps(100, [&] {
    host_.Compute(45 * kUs);
    host_.Kernel(8 * kUs);
  });
  Measure();
  EXPECT_EQ(IdleNs(IdleCause::kLaunchLatency), 99 * HostTimeline::kLatencyNs);
  EXPECT_EQ(IdleNs(IdleCause::kLaunching), 99 * HostTimeline::kCallNs);
}

TEST_F(IdleTable, TimeWithNoScopeOpenIsWaitingForWork) {
  for (int request = 0; request < 10; ++request) {
    host_.Scope("request", [&] {
      host_.Kernel(5 * kMs);
      host_.Block();
    });
    host_.Compute(50 * kMs);
  }
  Measure();
  EXPECT_EQ(IdleNs(IdleCause::kWaitingForWork), 450 * kMs);
}

TEST_F(IdleTable, AGapWithLostRecordsOrNoLaunchIsUnknown) {
  host_.Steps(10, [&] {
    host_.Kernel(kMs);
    host_.Compute(9 * kMs);
    builder_.records.losses.push_back(
        {{host_.now_ns - kMs, 1}, 1, builder_.records.strings.Intern("invalid_timestamps")});
  });
  builder_.Kernel(0, host_.now_ns + kMs, host_.now_ns + 2 * kMs);
  Measure();
  EXPECT_EQ(IdleNs(IdleCause::kUnknown), devices_[0].span_ns - devices_[0].busy_ns);
}

TEST_F(IdleTable, AWholeCaptureIsGraphBuilding) {
  host_.Steps(2, [&] {
    host_.Kernel(kUs);
    host_.Compute(kMs);
    host_.Call("cudaStreamBeginCapture", kUs);
    host_.Call("cudaLaunchKernel", kUs);
    host_.Compute(kMs);
    host_.Call("cudaStreamEndCapture", kUs);
    host_.Call("cudaGraphInstantiate", kMs);
    host_.Kernel(kUs);
  });
  Measure();
  EXPECT_EQ(IdleNs(IdleCause::kGraphBuilding), 2 * (2 * kMs + 3 * kUs));
}

TEST_F(IdleTable, AStreamThatWaitsForAnotherDeviceIsNotLate) {
  HostTimeline second(builder_, 2, 1);
  second.Kernel(10 * kMs);
  host_.Kernel(kMs);
  builder_.records.syncs.push_back(
      {{}, host_.Call("cudaStreamWaitEvent", kUs), 0, 0, 1, pb::SYNC_STREAM_WAIT_EVENT});
  host_.gpu_free_ns = second.gpu_free_ns + 3 * kUs;
  host_.Kernel(kMs);
  Measure();
  EXPECT_EQ(IdleNs(IdleCause::kOtherStream), 9 * kMs);
  EXPECT_EQ(IdleNs(IdleCause::kLaunchLatency), 3 * kUs);
}

TEST(IdleCauses, AddUpToTheIdleTimeOfAnyTrace) {
  int64_t max_idle_ns = 0;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    model::MemoryLedger ledger;
    const model::Trace trace = model::BuildTrace({}, RandomChunk(seed, 30).records, {}, ledger);
    for (const analysis::DeviceStats& device :
         analysis::MeasureDevices(analysis::AnalysisContext(trace))) {
      const int64_t idle_ns = device.span_ns - device.busy_ns;
      ASSERT_EQ(std::accumulate(device.idle_ns.begin(), device.idle_ns.end(), int64_t{0}), idle_ns)
          << seed;
      max_idle_ns = std::max(max_idle_ns, idle_ns);
    }
  }
  EXPECT_GT(max_idle_ns, 0);
}

}  // namespace
}  // namespace gpuscope::testing
