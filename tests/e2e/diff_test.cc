#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "support/real_traces.h"

namespace gpuscope::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

json DiffJson(Sandbox& sandbox, const std::string& before, const std::string& after) {
  const Outcome outcome = sandbox.Gpuscope({"diff", "--json", before, after});
  EXPECT_EQ(outcome.exit_status, 0) << outcome.err;
  json diff = json::parse(outcome.out);
  int64_t sum_ns = 0;
  for (const json& cause : diff["causes"]) sum_ns += cause["delta_ns"].get<int64_t>();
  EXPECT_EQ(sum_ns, diff["delta_ns"]);
  return diff;
}

class Diff : public ::testing::Test {
 protected:
  void Record(const std::string& build, const std::string& folder) {
    sandbox_.Trace({Built("examples/softmax_" + build)},
                   OnSimulator({{"GPUSCOPE_OUTPUT", folder}}));
  }

  Sandbox sandbox_;
};

TEST_F(Diff, NamesTheLostKernelAndTheFiveNewOnesFirst) {
  Record("fused", "old");
  Record("split", "new");
  const json diff = DiffJson(sandbox_, "old", "new");
  EXPECT_EQ(diff["verdict"], "slower");
  std::vector<std::string> kinds, scopes;
  for (size_t i = 0; i < 6; ++i) {
    kinds.push_back(diff["causes"].at(i)["kind"]);
    scopes.push_back(diff["causes"].at(i)["scope"]);
  }
  const std::string appeared = "kernel_appeared";
  EXPECT_THAT(kinds, UnorderedElementsAre("kernel_vanished", appeared, appeared, appeared, appeared,
                                          appeared));
  EXPECT_THAT(scopes, Each(HasSubstr("softmax")));

  const Outcome gate = sandbox_.Gpuscope({"diff", "old", "new", "--fail-above", " 10 % "});
  EXPECT_EQ(gate.exit_status, 1);
  EXPECT_THAT(gate.err, HasSubstr("over the limit of 10%"));
  for (const std::string& line : Lines(gate.out)) EXPECT_LE(line.size(), 100U) << line;
  EXPECT_EQ(sandbox_.Gpuscope({"diff", "old", "new", "--fail-above", "9000%"}).exit_status, 0);
  EXPECT_EQ(sandbox_.Gpuscope({"diff", "new", "old", "--fail-above=10%"}).exit_status, 0);
}

TEST_F(Diff, ASuiteListsWhatIsMissingAndGoesOnPastWhatIsBroken) {
  for (const char* model : {"a", "b", "dropped"}) Record("fused", std::string("v1/") + model);
  for (const char* model : {"a", "b", "added"}) Record("split", std::string("v2/") + model);
  const Command suite = {"diff", "--suite", "v1", "v2/", "--json", "--fail-above", "10%"};
  Outcome outcome = sandbox_.Gpuscope(suite);
  EXPECT_EQ(outcome.exit_status, 1) << outcome.err;
  const json report = json::parse(outcome.out);
  EXPECT_EQ(report["only_before"], json::array({"dropped"}));
  EXPECT_EQ(report["only_after"], json::array({"added"}));
  ASSERT_EQ(report["groups"].size(), 1U);
  EXPECT_THAT(report["groups"][0]["models"].get<Command>(), UnorderedElementsAre("a", "b"));
  EXPECT_THAT(sandbox_.Gpuscope({"diff", "--suite", "v1", "v2", "--markdown"}).out,
              HasSubstr("\n| a | 0."));

  fs::create_directory(sandbox_.folder() / "v2/dropped");
  outcome = sandbox_.Gpuscope(suite);
  EXPECT_EQ(outcome.exit_status, 2);
  EXPECT_EQ(json::parse(outcome.out)["models"].size(), 2U);
  EXPECT_EQ(json::parse(outcome.out)["unreadable"].at(0)["name"], "dropped");
}

TEST_F(Diff, RefusesWhatItCannotCompareAndSaysWhy) {
  Record("fused", "old");
  sandbox_.Trace(HostScenario("paced_scopes", {"1"}),
                 {{"GPUSCOPE_OUTPUT", "no_gpu"}, {"GPUSCOPE_FORMAT", "pb"}});
  const std::pair<Command, std::string> cases[] = {
      {{"diff", "old", "old", "--fail-above", "0.1"}, "such as 10%"},
      {{"diff", "old", "old", "--fail-above", "nan%"}, "such as 10%"},
      {{"diff", "old", "old", "--step", "nonesuch"}, "--step nonesuch"},
      {{"diff", "old", "absent"}, "absent"},
      {{"diff", "old", "no_gpu"}, "no GPU work"},
      {{"diff", "--suite", "old", "old"}, "for each model"}};
  for (const auto& [command, message] : cases) {
    const Outcome outcome = sandbox_.Gpuscope(command);
    EXPECT_EQ(outcome.exit_status, 2) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

using RealDiff = RealTraceTest;

TEST_F(RealDiff, AGraphIsFasterBecauseTheHostNoLongerHoldsUpTheGpu) {
  const json diff = DiffJson(sandbox_, Path("mlp_eager_rtx5080"), Path("mlp_graph_rtx5080"));
  EXPECT_EQ(diff["verdict"], "faster");
  EXPECT_EQ(diff["causes"].at(0)["kind"], "idle");
  EXPECT_EQ(diff["causes"].at(0)["name"], "host_code");
}

TEST_F(RealDiff, ATraceAgainstItselfHasNoCauses) {
  for (const char* name :
       {"mlp_eager_rtx5080", "llm_moe_eager_b200", "alexnet_syncs_a100", "dlrm_rank0_v100"}) {
    const json diff = DiffJson(sandbox_, Path(name), Path(name));
    EXPECT_EQ(diff["verdict"], "same") << name;
    EXPECT_EQ(diff["time_ratio"], 1);
    EXPECT_THAT(diff["causes"], IsEmpty());
  }
}

TEST_F(RealDiff, WindowsThatHoldDifferentAmountsOfWorkAreComparedBySequence) {
  const json diff = DiffJson(sandbox_, folder_ / "video_diffusion_2gpu_before.sqlite",
                             folder_ / "video_diffusion_2gpu_after.sqlite");
  EXPECT_EQ(diff["basis"], "sequence");
  // The same 0.3 s hold 68 attention kernels before, and 60 after.
  EXPECT_NEAR(diff["time_ratio"].get<double>(), 68.0 / 60, 0.03);
}

}  // namespace
}  // namespace gpuscope::testing
