// Programs with one known fault each run on the simulator. The first finding must give its kind,
// its line, fitting advice, and what the cured program really saves.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "support/outcomes/advice.h"
#include "support/sandbox.h"

namespace gpuscope::testing::outcomes {
namespace {

using ::testing::ContainsRegex;

struct FaultRun {
  double took_ns = 0;  // by the program's own clock
  int steps = 0;       // of each thread
  nlohmann::json findings;
};

// A busy machine may really keep a thread off the CPU, so only `cpu_quota` keeps such findings.
FaultRun RunFaultScenario(const std::string& name, const std::string& form, Environment settings) {
  Sandbox sandbox;
  settings.emplace("GPUSCOPE_FORMAT", "pb");
  settings.emplace("GPUSCOPE_SIM_LOG", "/dev/null");
  const Outcome outcome =
      sandbox.Trace({Built("tests/fault_scenarios"), name, form}, OnSimulator(settings));
  double took_ms = 0;
  int steps = 0;
  EXPECT_EQ(std::sscanf(outcome.out.c_str(), "took %lf ms for %d steps", &took_ms, &steps), 2);
  FaultRun run{1e6 * took_ms, steps, nlohmann::json::array()};
  const nlohmann::json report = sandbox.Report();
  for (const nlohmann::json& finding : report["findings"]) {
    if (finding["kind"] != "host_descheduled" || name == "cpu_quota")
      run.findings.push_back(finding);
  }
  return run;
}

std::vector<int> LinesToBlame(const std::string& scenario) {
  const std::vector<std::string> source =
      absl::StrSplit(ReadFile(Built("checkout/programs/fault_scenarios.cu")), '\n');
  std::vector<int> lines;
  for (size_t index = 0; index < source.size(); ++index) {
    if (absl::EndsWith(source[index], "// blame: " + scenario))
      lines.push_back(static_cast<int>(index) + 1);
  }
  return lines;
}

// The simulator runs on the real clock, so a busy machine can spoil a run's times.
constexpr int kAttemptsOnABusyMachine = 4;

class CausePrograms : public ::testing::Test {
 protected:
  // Leaves the first finding of the first run that has the right kind and size, or of the last.
  void Examine(const std::string& scenario, const std::string& kind) {
    scenario_ = scenario;
    Environment cured_settings = settings_;
    cured_settings.insert(cure_.begin(), cure_.end());
    double gain_ns = 0;
    for (int attempt = 0; attempt < kAttemptsOnABusyMachine; ++attempt) {
      const FaultRun faulty = RunFaultScenario(scenario, "faulty", settings_);
      gain_ns = faulty.took_ns - RunFaultScenario(scenario, "cured", cured_settings).took_ns;
      steps_ = faulty.steps;
      finding_ = faulty.findings.empty() ? nlohmann::json::object() : faulty.findings[0];
      if (finding_["kind"] == kind && ComesTrue(gain_ns)) return;
    }
    EXPECT_EQ(finding_["kind"], kind) << finding_.dump(1);
    EXPECT_TRUE(ComesTrue(gain_ns))
        << "the cure saved " << gain_ns << " ns in all, but the finding is " << finding_.dump(1);
  }

  void ExpectMarkedLine() const {
    const nlohmann::json& frame = finding_.at("stack").at(0);
    EXPECT_THAT(frame.at("file").get<std::string>(), ::testing::EndsWith("fault_scenarios.cu"));
    EXPECT_THAT(LinesToBlame(scenario_), ::testing::Contains(frame.at("line").get<int>()));
  }

  std::string Advice() const { return finding_.at("advice"); }
  std::string Message() const { return finding_.at("message"); }

  Environment settings_;
  Environment cure_;            // settings that are part of the cure
  bool range_will_do_ = false;  // in place of a gain within 10%
  nlohmann::json finding_;

 private:
  bool ComesTrue(double gain_ns) const {
    if (!finding_.value("gain_per_step_ns", nlohmann::json()).is_number()) return false;
    // Threads that step side by side save their time side by side too.
    const double all_threads_ns = finding_.at("gain_ns");
    const double predicted_ns =
        std::min(all_threads_ns, steps_ * finding_["gain_per_step_ns"].get<double>());
    if (std::abs(predicted_ns - gain_ns) <= 0.1 * gain_ns) return true;
    return range_will_do_ && finding_.at("gain_low_ns") <= gain_ns &&
           finding_.at("gain_high_ns") >= gain_ns;
  }

  int steps_ = 0;
  std::string scenario_;
};

TEST_F(CausePrograms, APageableDownloadIsBlamedAndNotTheWaitAfterIt) {
  Examine("pageable_readback", "pageable_copy");
  ExpectMarkedLine();
  EXPECT_THAT(Advice(), AdvisesPinning());
}

TEST_F(CausePrograms, TheFreeOfPinnedMemoryIsBlamedWithAdviceForHostMemory) {
  Examine("pinned_per_step", "alloc_in_loop");
  ExpectMarkedLine();
  EXPECT_THAT(Message(), ::testing::HasSubstr("cudaFreeHost"));
  EXPECT_THAT(Advice(), ::testing::Not(::testing::HasSubstr("cudaMallocAsync")));
  EXPECT_THAT(Advice(), ContainsRegex("once|[Rr]euse|[Kk]eep"));
}

TEST_F(CausePrograms, APollingLoopIsAWait) {
  Examine("polling_wait", "sync_stall");
  ExpectMarkedLine();
  EXPECT_THAT(Message(), ContainsRegex("cudaEventQuery|[Pp]oll"));
}

TEST_F(CausePrograms, APollThatOversleepsIsAWait) {
  Examine("oversleeping_poll", "sync_stall");
  ExpectMarkedLine();
  EXPECT_THAT(Message(), ContainsRegex("cudaEventQuery|[Pp]oll"));
}

TEST_F(CausePrograms, LaunchesBlockOnAFullQueue) {
  settings_ = {{"GPUSCOPE_SIM_DEVICES", "2"}};
  cure_ = {{"GPUSCOPE_SIM_QUEUE_DEPTH", "16384"}};
  Examine("full_queue", "queue_full");
  ExpectMarkedLine();
  EXPECT_THAT(Advice(), ContainsRegex("thread|graph|queue|QUEUE"));
}

TEST_F(CausePrograms, AThreadThatWasNotRunningBlamesNoLine) {
  if (kSanitized) GTEST_SKIP() << "it forks";
  Examine("cpu_quota", "host_descheduled");
  EXPECT_EQ(finding_.at("stack"), nlohmann::json::array());
  EXPECT_THAT(Advice(), ContainsRegex("CPU|quota|core"));
}

TEST_F(CausePrograms, ManySmallCopiesAreBlamedAndNotTheWaitAfterThem) {
  Examine("tiny_copies", "small_copies");
  ExpectMarkedLine();
  EXPECT_THAT(Advice(), ContainsRegex("[Bb]atch|[Mm]erge|[Gg]ather|one copy"));
  EXPECT_THAT(Message(), ::testing::HasSubstr("2.0 KiB"));
}

TEST_F(CausePrograms, ThreadsShareTheDefaultStream) {
  Examine("shared_default_stream", "shared_stream");
  ExpectMarkedLine();
  EXPECT_THAT(Advice(), ::testing::HasSubstr("stream"));
}

TEST_F(CausePrograms, AKernelOfOneBlockIsNamed) {
  range_will_do_ = true;  // no trace can tell how well a kernel will spread
  Examine("tiny_grid", "small_grid");
  ExpectMarkedLine();
  EXPECT_THAT(Message(), ::testing::HasSubstr("spin_sample"));
  EXPECT_THAT(Advice(), ContainsRegex("block|grid"));
}

TEST_F(CausePrograms, ACopyBetweenGpusGoesThroughTheHost) {
  settings_ = {{"GPUSCOPE_SIM_DEVICES", "2"}};
  range_will_do_ = true;  // no trace can tell how fast the direct link is
  Examine("staged_peer_copy", "serial_copy");
  ExpectMarkedLine();
  EXPECT_THAT(Advice(), ContainsRegex("[Pp]eer"));
}

TEST_F(CausePrograms, KernelsThatAreCompiledWhileServingAreAColdStart) {
  Examine("compile_in_loop", "cold_start");
  ExpectMarkedLine();
  EXPECT_EQ(finding_["count"], 3);
  EXPECT_THAT(Advice(), ContainsRegex("[Ww]arm|start-up|before"));
}

class HealthyPrograms : public ::testing::TestWithParam<const char*> {};

TEST_P(HealthyPrograms, GetNoFinding) {
  nlohmann::json findings;
  for (int attempt = 0; attempt < kAttemptsOnABusyMachine; ++attempt) {
    findings = RunFaultScenario(GetParam(), "cured", {}).findings;
    if (findings.empty()) break;
  }
  EXPECT_EQ(findings, nlohmann::json::array());
}

INSTANTIATE_TEST_SUITE_P(OnTheSimulator, HealthyPrograms,
                         ::testing::Values("healthy_pipeline", "healthy_prefetch",
                                           "healthy_full_queue", "pageable_readback",
                                           "pinned_per_step", "polling_wait"),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace gpuscope::testing::outcomes
