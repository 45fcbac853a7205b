#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/kineto_builder.h"
#include "support/real_traces.h"
#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::StartsWith;

class RealTrace : public RealTraceTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(RealTrace, ReplayGivesTheIndependentFiguresToTheNanosecond) {
  const json expected = ReadJson(folder_ / "expected.json").at(GetParam() + ".json.gz").at("raw");
  sandbox_.Trace({Built("bin/gpuscope"), "record", "--", Built("sim/sim_replay"), Path(GetParam())},
                 OnSimulator({{"GPUSCOPE_API_CALLS", "all"}}));

  const json report = sandbox_.Report();
  EXPECT_EQ(report["losses"], json::array());
  EXPECT_EQ(report["counts"], expected["counts"]);
  EXPECT_EQ(report["kernel_sum_ns"], expected["kernel_sum_ns"]);
  EXPECT_EQ(report["operations_without_launch"], expected["oddities"]["gpu_ops_without_api_call"]);
  ASSERT_FALSE(expected["devices"].empty());
  for (const auto& [index, device] : expected["devices"].items()) {
    const json& found = RowWhere(report["devices"], "index", std::stoi(index));
    for (const char* key : {"streams", "span_ns", "busy_ns"})
      EXPECT_EQ(found[key], device[key]) << key;
  }
  for (size_t rank = 0; rank < 3; ++rank) {
    for (const char* key : {"name", "count", "total_ns"}) {
      EXPECT_EQ(report["kernels"][rank][key], expected["top_kernels"][rank][key]);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Replay, RealTrace,
                         ::testing::Values("llm_qwen_h100", "llm_moe_eager_b200",
                                           "recsys_graph_nccl_v100"));

TEST(Replay, KernelsThatOverlapOnAStreamKeepTheirTimes) {
  Sandbox sandbox;
  KinetoBuilder().Kernel("first", 0, 10'000, 1).Kernel("second", 8'000, 20'000, 2).Replay(sandbox);
  const json report = sandbox.Report();
  EXPECT_EQ(report["devices"][0]["busy_ns"], 20'000);
  EXPECT_EQ(report["kernel_sum_ns"], 22'000);
  const std::vector<json> kernels = EventsIn(ReadJson(sandbox.Files(".json")[0]), "kernel");
  ASSERT_THAT(kernels, SizeIs(2));
  EXPECT_NE(kernels[0]["tid"], kernels[1]["tid"]);
  EXPECT_EQ(kernels[1]["ts"].get<double>() - kernels[0]["ts"].get<double>(), 8);
  EXPECT_EQ(kernels[1]["dur"], 12);
}

TEST(Replay, ALargeClockStaysExactAndAMergeKeepsTheOffsetBetweenRanks) {
  constexpr int64_t kClockNs = 1'800'000'000'000'000'000;
  constexpr int64_t kLaterNs = 3'000'000'000;
  Sandbox sandbox;
  for (const int rank : {0, 1}) {
    KinetoBuilder builder(kClockNs + rank * kLaterNs);
    for (int i = 0; i < 1000; ++i) builder.Kernel("k", 101L * i, 101L * i + 100, i + 1);
    builder.Replay(sandbox, {{"RANK", std::to_string(rank)}});
  }
  for (const model::Trace& trace : sandbox.LoadTraces()) {
    ASSERT_THAT(trace.records.operations, SizeIs(1000));
    int64_t expected_ns = kClockNs + trace.state.process().rank() * kLaterNs;
    for (const format::Operation& kernel : trace.records.operations) {
      ASSERT_EQ(kernel.start_ns, std::exchange(expected_ns, expected_ns + 101));
      ASSERT_EQ(kernel.duration_ns, 100);
    }
  }
  ASSERT_THAT(sandbox.Files(".rank1.0.gpuscope.pb"), SizeIs(1));

  const json merged = json::parse(sandbox.Gpuscope({"export", ".", "-o", "-"}).out);
  std::vector<json> kernels = EventsIn(merged, "kernel");
  std::sort(kernels.begin(), kernels.end(),
            [](const json& a, const json& b) { return a["ts"] < b["ts"]; });
  ASSERT_THAT(kernels, SizeIs(2000));
  for (size_t i = 1; i < kernels.size(); ++i) {
    ASSERT_LT(kernels[i - 1]["ts"].get<double>() + kernels[i - 1]["dur"].get<double>(),
              kernels[i]["ts"]);
  }
  EXPECT_EQ(
      std::llround(1000 * (kernels[1000]["ts"].get<double>() - kernels[0]["ts"].get<double>())),
      kLaterNs);
  EXPECT_NE(kernels[0]["pid"], kernels[1000]["pid"]);
}

TEST(Replay, AKernelThatStartsBeforeItsLaunchIsJoinedAndCountedAsSkew) {
  Sandbox sandbox;
  KinetoBuilder()
      .Call("cudaLaunchKernel", 100'000, 108'000, 1)
      .Kernel("early", 99'000, 104'000, 1)
      .Replay(sandbox);
  const json report = sandbox.Report();
  EXPECT_EQ(report["clock_skew_operations"], 1);
  EXPECT_EQ(report["operations_without_launch"], 0);
  EXPECT_EQ(report["kernel_sum_ns"], 5000);
  EXPECT_THAT(sandbox.Gpuscope({"report", "."}).out, HasSubstr("clock skew"));
  const std::vector<json> arrow = EventsIn(ReadJson(sandbox.Files(".json")[0]), "ac2g");
  ASSERT_THAT(arrow, SizeIs(2));
  EXPECT_LE(RowWhere(arrow, "ph", "s")["ts"], RowWhere(arrow, "ph", "f")["ts"]);
}

TEST(Replay, ALaunchCallThatCuptiCannotNameStillJoins) {
  Sandbox sandbox;
  KinetoBuilder()
      .Call("cudaLaunchKernelOfTheFuture", 1000, 2000, 1)
      .Kernel("k", 3000, 4000, 1)
      .Replay(sandbox);
  const json report = sandbox.Report();
  EXPECT_EQ(report["counts"]["kernel"], 1);
  EXPECT_EQ(report["operations_without_launch"], 0);
  EXPECT_THAT(report["api"][0]["name"].get<std::string>(), StartsWith("runtime call "));
}

}  // namespace
}  // namespace gpuscope::testing
