#include "support/outcomes/judge.h"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "support/outcomes/kineto_writer.h"
#include "support/outcomes/machine.h"
#include "support/sandbox.h"

namespace gpuscope::testing::outcomes {

nlohmann::json ReportOn(const Program& program) {
  Sandbox sandbox;
  WriteTraces(program, Execute(program), sandbox.folder());
  return sandbox.Report();
}

int WarmUpSteps(const nlohmann::json& report) {
  return report.at("processes").at(0).at("steps").at("warm_up");
}

double TrueGainPerStepNs(const Program& program, const Program& cured,
                         const nlohmann::json& report) {
  const int warm_up = WarmUpSteps(report);
  return MeanStepNs(Execute(program), warm_up) - MeanStepNs(Execute(cured), warm_up);
}

Verdict Judge(const Trial& trial, const std::string& name) {
  const Program fixed = WithFixes(trial.program, trial.fixes);
  const std::vector<Timeline> before = Execute(trial.program);
  const std::vector<Timeline> after = Execute(fixed);
  if (const char* const keep = std::getenv("GPUSCOPE_TEST_KEEP")) {
    WriteTraces(trial.program, before, std::filesystem::path(keep) / name / "before");
    WriteTraces(fixed, after, std::filesystem::path(keep) / name / "after");
  }
  Sandbox sandbox;
  WriteTraces(trial.program, before, sandbox.folder());
  Command command = WhatifOptions(trial.fixes);
  command.insert(command.begin(), {"whatif", ".", "--json"});
  const Outcome outcome = sandbox.Gpuscope(command);
  if (outcome.exit_status != 0) {
    throw std::runtime_error(absl::StrFormat("%s: %s failed: %s%s", name,
                                             absl::StrJoin(command, " "), outcome.err,
                                             Describe(trial.program)));
  }
  const nlohmann::json said = nlohmann::json::parse(outcome.out);
  const int warm_up = WarmUpSteps(sandbox.Report());
  return {MeanStepNs(before, warm_up),        MeanStepNs(after, warm_up),
          said.at("before_ns").get<double>(), said.at("after_ns").get<double>(),
          said.at("low_ns").get<double>(),    said.at("high_ns").get<double>()};
}

std::string Describe(const Trial& trial, const Verdict& verdict) {
  return absl::StrFormat(
      "whatif %s\n  true:      %.1f us to %.1f us\n"
      "  predicted: %.1f us to %.1f us (%.1f to %.1f), off by %+.1f%%\n%s",
      absl::StrJoin(WhatifOptions(trial.fixes), " "), verdict.true_before_ns / kUs,
      verdict.true_after_ns / kUs, verdict.before_ns / kUs, verdict.after_ns / kUs,
      verdict.low_ns / kUs, verdict.high_ns / kUs, 100 * verdict.Error(), Describe(trial.program));
}

}  // namespace gpuscope::testing::outcomes
