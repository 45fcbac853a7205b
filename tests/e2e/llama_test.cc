#include <gmock/gmock.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <tuple>

#include "support/blame.h"
#include "support/sandbox.h"
#include "support/views.h"
#include "tools/symbols/symbolizer.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::Each;
using ::testing::Key;
using ::testing::SizeIs;
using ::testing::StartsWith;

// This build has symbol tables, but neither build ids nor line tables.
void ExpectSyncsAreBlamedOnItsOwnFunctions(model::Trace trace) {
  symbols::Symbolizer().Resolve(trace);
  Counts blamed;
  Counts callers;
  for (const model::Wait& wait : trace.waits) {
    if (wait.sync.kind == pb::SYNC_STREAM_WAIT_EVENT) continue;
    const uint32_t stack = trace.call_stack[wait.call];
    ++blamed[BlameOf(trace, stack).function];
    for (const model::SourceLine& line : model::BlamedLines(trace.records, stack))
      ++callers[line.function];
  }
  EXPECT_THAT(blamed, Each(Key(StartsWith("ggml_backend_cuda_"))));
  EXPECT_GE(blamed["ggml_backend_cuda_synchronize"], 128);
  EXPECT_GE(callers["llama_context::synchronize"], 128);
}

// llama-bench runs its prompt twice, and one token before the 128 that it times.
void ExpectStepsAreItsPromptsAndTokens(Sandbox& sandbox) {
  for (const Command& options : {Command{}, Command{"--step", "llama_decode"}}) {
    Command command = {"report", "--json", "."};
    command.insert(command.end(), options.begin(), options.end());
    const json steps = json::parse(sandbox.Gpuscope(command).out)["processes"].at(0)["steps"];
    EXPECT_EQ(steps["count"], 2 + 129) << steps;
    ASSERT_THAT(steps["phases"], SizeIs(2)) << steps;
    EXPECT_EQ(steps["phases"][0]["name"], "prompt");
    EXPECT_EQ(steps["phases"][1]["name"], "generation");
    EXPECT_GE(steps["phases"][1]["count"], 120);
  }
}

// Devices, and whether llama.cpp may use CUDA graphs.
class Llama : public ::testing::TestWithParam<std::tuple<int, bool>> {};

TEST_P(Llama, RecordYieldsExactlyWhatTheSimulatorCounted) {
  const std::string llama(absl::NullSafeStringView(std::getenv("GPUSCOPE_TEST_LLAMA")));
  if (llama.empty()) GTEST_SKIP() << "GPUSCOPE_TEST_LLAMA is not set";
  const auto [devices, graphs] = GetParam();
  Environment settings = OnSimulator({{"GPUSCOPE_SIM_DEVICES", std::to_string(devices)}});
  if (!graphs) settings["GGML_CUDA_DISABLE_GRAPHS"] = "1";
  Sandbox sandbox;
  const Outcome run = sandbox.Gpuscope({"record", "--", llama + "/bin/llama-bench", "-m",
                                        llama + "/tiny.gguf", "-p", "512", "-n", "128", "-r", "1"},
                                       settings);
  ASSERT_EQ(run.exit_status, 0) << run.err;

  ExpectSameWorkAsLog(sandbox.LoadOnlyTrace(), sandbox.SimulatorLog());
  ExpectSyncsAreBlamedOnItsOwnFunctions(sandbox.LoadOnlyTrace());
  ExpectStepsAreItsPromptsAndTokens(sandbox);
  // If it fell back to the CPU it would still exit with 0.
  const json report = sandbox.Report();
  EXPECT_GT(report["counts"]["kernel"], 128 * 50);
  EXPECT_EQ(report["graph_operations"] > 0, graphs);
  ASSERT_THAT(report["devices"], SizeIs(devices));
  for (const json& device : report["devices"]) EXPECT_GT(device["operations"], 128);
}

INSTANTIATE_TEST_SUITE_P(Bench, Llama,
                         ::testing::Combine(::testing::Values(1, 2), ::testing::Bool()));

// With products of 0.6 ms a token takes about 20 ms, as it does for a model of some billions of
// weights. The two GPUs take turns, and the host waits for each token, and neither is a fault.
TEST(LlamaFindings, ThereAreNoneOnTwoDevices) {
  const std::string llama(absl::NullSafeStringView(std::getenv("GPUSCOPE_TEST_LLAMA")));
  if (llama.empty()) GTEST_SKIP() << "GPUSCOPE_TEST_LLAMA is not set";
  constexpr int kAttemptsWhileTheMachineIsBusy = 4;
  json findings;
  for (int attempt = 0; attempt < kAttemptsWhileTheMachineIsBusy; ++attempt) {
    Sandbox sandbox;
    const Outcome run =
        sandbox.Gpuscope({"record", "--", llama + "/bin/llama-bench", "-m", llama + "/tiny.gguf",
                          "-p", "512", "-n", "128", "-r", "1"},
                         OnSimulator({{"GPUSCOPE_SIM_DEVICES", "2"},
                                      {"GPUSCOPE_SIM_KERNEL_EXTRA_NS", "600000"},
                                      {"GPUSCOPE_FORMAT", "pb"}}));
    ASSERT_EQ(run.exit_status, 0) << run.err;
    const json report = sandbox.Report();
    ASSERT_GT(report["devices"].at(1)["operations"], 128);
    findings = json::array();
    for (const json& finding : report["findings"]) {
      if (finding["kind"] != "host_descheduled") findings.push_back(finding);
    }
    if (findings.empty()) break;
  }
  EXPECT_EQ(findings, json::array());
}

}  // namespace
}  // namespace gpuscope::testing
