// Telling devices, threads, replays, ranks and modules apart by what CUPTI and NVTX give.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::EndsWith;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class CuptiDevices : public ::testing::TestWithParam<Environment> {};

// The simulator's UUIDs end with the index that the device has with nothing hidden.
TEST_P(CuptiDevices, AreKnownByUuidWhenReorderedAndHiddenOnesAreLeftOut) {
  Environment settings = GetParam();
  settings.insert({{"GPUSCOPE_SIM_DEVICES", "4"}, {"CUDA_VISIBLE_DEVICES", "3,1"}});
  Sandbox sandbox;
  sandbox.Trace(CudaScenario("each_device", {"on "}), OnSimulator(settings));
  const model::Trace trace = sandbox.LoadOnlyTrace();
  ExpectSameWorkAsLog(trace, sandbox.SimulatorLog());
  const json devices = sandbox.Report()["devices"];
  ASSERT_THAT(devices, SizeIs(2));
  for (const auto& [index, uuid_end] : {std::pair(0, "03"), std::pair(1, "01")}) {
    const json& device = RowWhere(devices, "index", index);
    EXPECT_THAT(device["uuid"].get<std::string>(), EndsWith(uuid_end));
    EXPECT_EQ(device["busy_ns"], 1000 * (index + 1));
    EXPECT_EQ(device["streams"], json({7}));
    EXPECT_EQ(trace.waits.at(index).device, static_cast<uint32_t>(index));
  }
}

INSTANTIATE_TEST_SUITE_P(Cupti, CuptiDevices,
                         ::testing::Values(Environment{},
                                           Environment{{"GPUSCOPE_SIM_HIDDEN_IDS", "last"}},
                                           Environment{{"GPUSCOPE_SIM_MIG", "1"}},
                                           Environment{{"GPUSCOPE_SIM_DEVICE_RECORDS", "dump"}},
                                           Environment{{"GPUSCOPE_SIM_CONTEXT_RECORDS", "0"}}));

TEST(CuptiIdentity, NothingJoinsAcrossRanksWhoseIdsAreAllEqual) {
  Sandbox sandbox;
  for (const std::string rank : {"0", "1"}) {
    sandbox.Trace(
        CudaScenario("each_device", {"rank " + rank + " on "}),
        OnSimulator(
            {{"RANK", rank}, {"GPUSCOPE_SIM_DEVICES", "2"}, {"CUDA_VISIBLE_DEVICES", rank}}));
  }
  const json report = sandbox.Report();
  for (const char* path : {"rank 0 on 0", "rank 1 on 0"}) {
    EXPECT_EQ(RowWhere(report["scopes"], "path", path)["kernels"], 1);
  }
  const json& devices = report["devices"];
  ASSERT_THAT(devices, SizeIs(2));
  for (const char* key : {"index", "streams", "busy_ns"})
    EXPECT_EQ(devices[0][key], devices[1][key]);
  for (const char* key : {"process", "uuid"}) EXPECT_NE(devices[0][key], devices[1][key]);
}

TEST(CuptiIdentity, HundredsOfThreadsAndStreamsShareTheFewBuffers) {
  Sandbox sandbox;
  sandbox.Trace(CudaScenario("launching_threads", {"200"}), OnSimulator());
  const model::Trace trace = sandbox.LoadOnlyTrace();
  ExpectSameWorkAsLog(trace, sandbox.SimulatorLog());
  EXPECT_EQ(OperationCounts(trace), (Counts{{"thread: spin", 200}}));
  EXPECT_THAT(sandbox.Report()["devices"][0]["streams"], SizeIs(200));
}

TEST(CuptiIdentity, AMillionReplaysOfAnUnseenGraphSurviveTheWrapInFlatMemory) {
  constexpr int kReplays = kSanitized ? 40'000 : 1'000'000;
  Sandbox sandbox;
  const Outcome run = sandbox.Trace(
      CudaScenario("many_replays", {std::to_string(kReplays)}),
      OnSimulator({{"GPUSCOPE_FORMAT", "pb"},
                   {"GPUSCOPE_MEMORY", "24MiB"},
                   {"GPUSCOPE_SIM_LOG", ""},
                   {"GPUSCOPE_SIM_GRAPH_CALLBACKS", "0"},
                   {"GPUSCOPE_SIM_FIRST_CORRELATION", std::to_string(UINT32_MAX - kReplays / 2)}}));
  const model::Trace trace = sandbox.LoadOnlyTrace();
  EXPECT_THAT(trace.losses, IsEmpty());
  ASSERT_EQ(OperationCounts(trace), (Counts{{"replay: spin", kReplays}}));
  const std::vector<format::Operation>& kernels = trace.records.operations;
  EXPECT_GT(kernels.back().correlation, UINT32_MAX);
  EXPECT_TRUE(std::is_sorted(kernels.begin(), kernels.end(), [](const auto& a, const auto& b) {
    return a.correlation < b.correlation;
  }));
  if (!kSanitized) {
    EXPECT_LT(std::stoi(run.out), 6 << 10) << "KiB of growth: 8 bytes a replay";
  }
}

TEST(CuptiIdentity, WhatAGraphAllocatesIsCountedIfItHasRecordsAndIsNeverALeak) {
  for (const std::string has_records : {"0", "1"}) {
    Sandbox sandbox;
    sandbox.Trace(CudaScenario("graph_that_allocates"),
                  OnSimulator({{"GPUSCOPE_SIM_GRAPH_MEMORY_RECORDS", has_records}}));
    ExpectSameWorkAsLog(sandbox.LoadOnlyTrace(), sandbox.SimulatorLog());
    const json memory = sandbox.Report()["memory"];
    ASSERT_THAT(memory, SizeIs(std::stoi(has_records)));
    for (const json& row : memory) {
      EXPECT_EQ(json({row["allocations"], row["frees"], row["peak_bytes"], row["live_bytes"]}),
                json({10, 10, 4096, 0}));
    }
  }
}

TEST(Nvtx, EachModuleFindsTheLibraryEvenIfThePathIsEmpty) {
  for (const Environment& settings : {Environment{}, Environment{{"NVTX_INJECTION64_PATH", ""}}}) {
    Sandbox sandbox;
    sandbox.Trace(CudaScenario("nvtx_in_two_modules", {Built("tests/libnvtx_module.so")}),
                  OnSimulator(settings));
    EXPECT_EQ(OperationCounts(sandbox.LoadOnlyTrace()),
              (Counts{{"program/module/callback: spin", 1}}));
  }
}

}  // namespace
}  // namespace gpuscope::testing
