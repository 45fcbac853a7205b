#include <gmock/gmock.h>

#include "support/sandbox.h"

namespace gpuscope::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::Property;
using ::testing::SizeIs;

// The simulator's figures.
constexpr uint64_t kContextBytes = 256 << 20;
constexpr uint64_t kGraphBytes = 150 << 10;
constexpr uint64_t kGrowthBytes = 100 * kGraphBytes + (64 << 20);
constexpr uint64_t NeighbourBytes(uint64_t physical_index) { return (physical_index + 1) << 30; }

class MemorySamples : public ::testing::Test {
 protected:
  model::Trace Trace(const std::string& device, const Environment& settings) {
    run_ = sandbox_.Trace(CudaScenario("memory_grows", {device, "100"}), OnSimulator(settings));
    return sandbox_.LoadOnlyTrace();
  }
  static void ExpectGrowth(const model::Trace& trace, uint32_t device, bool device_wide,
                           uint64_t first_bytes) {
    const std::vector<format::MemorySample>& samples = trace.records.memory_samples;
    ASSERT_THAT(samples, SizeIs(::testing::Gt(2)));
    EXPECT_THAT(samples, Each(AllOf(Field(&format::MemorySample::device, device),
                                    Field(&format::MemorySample::device_wide, device_wide))));
    EXPECT_EQ(samples.front().used_bytes, first_bytes);
    // The program allocates just before it exits.
    EXPECT_EQ(samples.back().used_bytes, first_bytes + kGrowthBytes);
    EXPECT_GT(samples.back().time_ns, trace.records.memory.back().time_ns);
  }

  Sandbox sandbox_;
  Outcome run_;
};

TEST_F(MemorySamples, ShowThisProcessesShareOfTheDevicesWhereItHasAContext) {
  const model::Trace trace = Trace("1", {{"GPUSCOPE_SIM_DEVICES", "3"}});
  ExpectGrowth(trace, 1, /*device_wide=*/false, kContextBytes);
  EXPECT_THAT(trace.state.devices(), SizeIs(3));
  EXPECT_THAT(trace.state.contexts(), ElementsAre(Property(&pb::Context::device, 1)));
}

TEST_F(MemorySamples, InAContainerAreDeviceWideAndMatchedByUuid) {
  const Environment settings = {{"GPUSCOPE_SIM_DEVICES", "4"},
                                {"CUDA_VISIBLE_DEVICES", "3,1"},
                                {"GPUSCOPE_SIM_NVML", "other_pids"}};
  ExpectGrowth(Trace("0", settings), 0, /*device_wide=*/true, NeighbourBytes(3) + kContextBytes);
}

TEST_F(MemorySamples, AreDeviceWideWhereNvmlGivesNoSizesAndFindAMigInstance) {
  ExpectGrowth(Trace("0", {{"GPUSCOPE_SIM_NVML", "no_sizes"}, {"GPUSCOPE_SIM_MIG", "1"}}), 0,
               /*device_wide=*/true, NeighbourBytes(0) + kContextBytes);
}

TEST_F(MemorySamples, AreTakenAfterALateAttachment) {
  sandbox_.Trace(PluginScenario("loaded_after_cuda"), OnSimulator());
  const model::Trace trace = sandbox_.LoadOnlyTrace();
  ASSERT_FALSE(trace.records.memory_samples.empty());
  EXPECT_EQ(trace.records.memory_samples.back().used_bytes, kContextBytes);
}

class FaultyNvml : public MemorySamples, public ::testing::WithParamInterface<const char*> {};

TEST_P(FaultyNvml, CostsOnlyTheSamples) {
  const model::Trace trace = Trace("0", {{"GPUSCOPE_SIM_NVML", GetParam()}});
  EXPECT_THAT(trace.records.memory_samples, IsEmpty());
  EXPECT_THAT(trace.records.memory, SizeIs(1));
  EXPECT_THAT(trace.losses, IsEmpty());
  EXPECT_THAT(Lines(run_.err), SizeIs(1));
}

INSTANTIATE_TEST_SUITE_P(Each, FaultyNvml, ::testing::Values("fails", "hangs_at_start", "hangs"));

}  // namespace
}  // namespace gpuscope::testing
