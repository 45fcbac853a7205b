// The steps that the program finds in files of PyTorch's profiler, made-up and real.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/real_traces.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::SizeIs;

json StepsOfFile(Sandbox& sandbox, const std::string& file, const Command& options = {}) {
  Command command = {"report", "--json", file};
  command.insert(command.end(), options.begin(), options.end());
  const Outcome outcome = sandbox.Gpuscope(command);
  EXPECT_EQ(outcome.exit_status, 0) << outcome.err;
  return json::parse(outcome.out)["processes"].at(0)["steps"];
}

// Eight calls of run_model, every 10 ms. Each calls `block` four times. The first is a prefill.
std::string PythonLoop() {
  json events = json::array();
  const auto add = [&](const char* category, const char* name, int start_us, int duration_us,
                       int id) {
    events.push_back({{"ph", "X"},
                      {"cat", category},
                      {"name", name},
                      {"pid", 9},
                      {"tid", 9},
                      {"ts", start_us},
                      {"dur", duration_us},
                      {"args", {{"correlation", id}, {"device", 0}, {"stream", 7}}}});
  };
  add("python_function", "serve.py(1): main", 500, 90'000, 0);
  for (int step = 0, id = 1; step < 8; ++step) {
    const int start_us = 1000 + 10'000 * step;
    add("python_function", "torch/utils/_contextlib.py(113): decorate_context", start_us - 5, 9010,
        0);
    add("python_function", "serve.py(40): run_model", start_us, 9000, 0);
    for (int block = 0; block < 4; ++block, ++id) {
      const int block_us = start_us + 10 + 2000 * block;
      add("python_function", "model.py(12): block", block_us, 100, 0);
      add("cuda_runtime", "cudaLaunchKernel", block_us + 10, 5, id);
      add("kernel", step == 0 ? "prefill_attention" : "decode_attention", block_us + 20, 1900, id);
    }
  }
  return json{{"traceEvents", events}}.dump();
}

TEST(PythonSteps, AreTheCallsOfTheUsersOutermostRepeatingFunction) {
  Sandbox sandbox;
  WriteFile(sandbox.folder() / "loop.json", PythonLoop());
  const json steps = StepsOfFile(sandbox, "loop.json");
  EXPECT_EQ(steps["name"], "run_model");
  EXPECT_EQ(steps["source"], "python_function");
  EXPECT_EQ(steps["count"], 8);
  EXPECT_EQ(steps["warm_up"], 0);
  EXPECT_EQ(steps["p50_ns"], 10'000'000);
  EXPECT_EQ(steps["phases"].at(0)["name"], "prompt");
  EXPECT_EQ(steps["phases"].at(1)["count"], 7);
  EXPECT_THAT(sandbox.Gpuscope({"report", "loop.json"}).out, HasSubstr("each call of run_model"));

  EXPECT_EQ(StepsOfFile(sandbox, "loop.json", {"--step", "block"})["count"], 32);
  EXPECT_EQ(StepsOfFile(sandbox, "loop.json", {"--from", "25ms"})["count"], 5);
  EXPECT_THAT(sandbox.Gpuscope({"report", "loop.json", "--step", "run_modle"}).err,
              HasSubstr("did you mean run_model?"));
}

using RealSteps = RealCaseTest;

TEST_F(RealSteps, OneDecodeStepOfSglangIsNotItsLayers) {
  const json steps = StepsOfFile(sandbox_, Path("sglang_decode"));
  EXPECT_EQ(steps["count"], 1);
  EXPECT_EQ(steps["name"], "step[DECODE bs]");
}

TEST_F(RealSteps, TwoWaysOfSummingAreTwoPhasesAndNeitherIsWarmUp) {
  const json steps = StepsOfFile(sandbox_, Path("sum_with_and_without_sync"));
  ASSERT_THAT(steps["phases"], SizeIs(2));
  EXPECT_EQ(steps["phases"][0]["name"], "first_sum");
  // The two Python functions last 183 and 86 ms.
  EXPECT_NEAR(steps["phases"][0]["total_ns"].get<double>(), 183e6, 3e6);
  EXPECT_NEAR(steps["phases"][1]["total_ns"].get<double>(), 86e6, 3e6);
}

TEST_F(RealSteps, OverlappedUploadsAreAsMuchFasterAsTheWholeRunIs) {
  const json diff = json::parse(
      sandbox_.Gpuscope({"diff", "--json", Path("uploads_blocking"), Path("uploads_overlapped")})
          .out);
  EXPECT_EQ(diff["verdict"], "faster");
  EXPECT_NEAR(diff["time_ratio"].get<double>(), 195.0 / 272, 0.01);
  EXPECT_NEAR(diff["whole_run_ratio"].get<double>(), 195.0 / 272, 0.01);
}

}  // namespace
}  // namespace gpuscope::testing
