// The command line and the output of `gpuscope whatif`. whatif_outcomes_test.cc judges its figures.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/sandbox.h"
#include "support/torch_file.h"

namespace gpuscope::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class WhatifCommand : public ::testing::Test {
 protected:
  // Each step prepares for 4 ms, and then waits for a kernel of 6 ms.
  WhatifCommand() {
    TorchFile file;
    for (int64_t start_us = 0; start_us < 200'000; start_us += 10'000) {
      file.Event("user_annotation", "step", start_us, 10'000);
      file.Event("user_annotation", "prepare", start_us, 3'990);
      file.Kernel(file.Launch(start_us + 3'990), start_us + 3'998, 6'000, 7, "gemm_128x64");
      file.Event("user_annotation", "read=back", start_us + 3'996, 6'004);
      file.Call("cudaStreamSynchronize", start_us + 3'997, 6'002);
    }
    WriteFile(sandbox_.folder() / "trace.json", file.Text());
  }

  Outcome Run(Command edits) {
    edits.insert(edits.begin(), {"whatif", "trace.json"});
    return sandbox_.Gpuscope(edits);
  }
  nlohmann::json Json(Command edits) {
    edits.emplace_back("--json");
    const Outcome outcome = Run(edits);
    EXPECT_EQ(outcome.exit_status, 0) << outcome.err;
    return nlohmann::json::parse(outcome.out);
  }
  double AfterMs(const Command& edits) { return Json(edits).at("after_ns").get<double>() / 1e6; }
  std::string Refusal(const Command& edits) {
    const Outcome outcome = Run(edits);
    EXPECT_EQ(outcome.exit_status, 2);
    EXPECT_EQ(outcome.out, "");
    return outcome.err;
  }

  Sandbox sandbox_;
};

TEST_F(WhatifCommand, TheJsonHasTheStepBeforeAndAfterAndWhatThenSetsItsPace) {
  const nlohmann::json said = Json({"--remove-wait", "read=back"});
  EXPECT_TRUE(said.contains("schema"));
  EXPECT_EQ(said.at("before_ns"), 10'000'000);
  EXPECT_NEAR(said.at("after_ns").get<double>(), 6.2e6, 0.05e6);
  EXPECT_LT(said.at("low_ns"), said.at("after_ns"));
  EXPECT_GT(said.at("high_ns"), said.at("after_ns"));
  EXPECT_THAT(said.at("assumptions").at(0).get<std::string>(), HasSubstr("20 calls"));
  EXPECT_EQ(said.at("critical_path").at(0).at("name"), "gemm_128x64");
  EXPECT_GT(said.at("critical_path").at(0).at("share"), 0.9);
}

TEST_F(WhatifCommand, EditsCombineAndTheirGainsDoNotAdd) {
  EXPECT_NEAR(AfterMs({"--scale-host", "prepare=0.5"}), 8, 0.05);
  EXPECT_NEAR(AfterMs({"--scale-kernel", "gemm=0.5"}), 7, 0.05);
  EXPECT_NEAR(AfterMs({"--scale-host", "step/prepare=0.5", "--scale-kernel", "gemm=0.5"}), 5, 0.05);
  EXPECT_NEAR(AfterMs({"--scale-host", "prepare=0.5", "--fix", "1"}), 6.1, 0.05);
}

TEST_F(WhatifCommand, AFactorAboveOneSlowsTheStepDown) {
  EXPECT_NEAR(AfterMs({"--scale-kernel", "gemm_128x64=2"}), 16, 0.05);
  EXPECT_THAT(Run({"--scale-kernel", "gemm_128x64=2"}).out, HasSubstr("16.0 ms"));
}

TEST_F(WhatifCommand, AFixGivesTheFiguresOfItsFinding) {
  const nlohmann::json step = sandbox_.Report("trace.json").at("findings").at(0).at("step");
  const nlohmann::json said = Json({"--fix", "1"});
  for (const char* key : {"before_ns", "after_ns", "low_ns", "high_ns"})
    EXPECT_EQ(said.at(key), step.at(key)) << key;
}

TEST_F(WhatifCommand, AGraphDoesNotReplaceAScopeThatLaunchesNothing) {
  EXPECT_NEAR(AfterMs({"--graph", "step"}), 10, 0.05);
}

TEST_F(WhatifCommand, AScopeWithNothingToChangeSaysSo) {
  const nlohmann::json said = Json({"--overlap", "prepare"});
  EXPECT_EQ(said.at("after_ns"), said.at("before_ns"));
  EXPECT_THAT(said.at("assumptions").at(0).get<std::string>(), HasSubstr("changes nothing"));
}

TEST_F(WhatifCommand, ANameThatMatchesNothingIsRefusedWithNearOnes) {
  for (const char* flag : {"--remove-wait", "--graph", "--overlap"})
    EXPECT_THAT(Refusal({flag, "prepair"}), AllOf(HasSubstr(flag), HasSubstr("are prepare")));
  EXPECT_THAT(Refusal({"--scale-host", "step/prepair=0"}), HasSubstr("are step/prepare"));
  EXPECT_THAT(Refusal({"--scale-kernel", "gemn=0.5"}), HasSubstr("gemm_128x64"));
  EXPECT_THAT(Refusal({"--remove-wait", "model.py:7"}), HasSubstr("no wait is at that line"));
  EXPECT_THAT(Refusal({"--fix", "1", "--graph", "\x1B[2J"}), Not(HasSubstr("\x1B")));
}

TEST_F(WhatifCommand, ABadEditIsRefusedWithItsCause) {
  EXPECT_THAT(Refusal({}), HasSubstr("needs an edit"));
  EXPECT_THAT(Refusal({"--scale-host", "prepare"}), HasSubstr("add a factor"));
  for (const char* edit : {"prepare=-1", "prepare=nan", "prepare=0,5", "prepare=", "prepare=1e9"})
    EXPECT_THAT(Refusal({"--scale-host", edit}), HasSubstr("a number from 0 to 1000")) << edit;
  EXPECT_THAT(Refusal({"--scale-kernel", " =2"}), HasSubstr("name is empty"));
  EXPECT_THAT(Refusal({"--fix", "0"}), HasSubstr("from 1"));
  EXPECT_THAT(Refusal({"--fix", "9"}), HasSubstr("the report has 1 finding"));
}

}  // namespace
}  // namespace gpuscope::testing
