// Sets what the gpuscope program predicts from a model's trace against what the model then does.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "support/outcomes/program.h"
#include "support/outcomes/random_trials.h"

namespace gpuscope::testing::outcomes {

// `gpuscope report --json` of the program's trace.
nlohmann::json ReportOn(const Program& program);

// How many steps the report leaves out. The truth is taken over the same steps.
int WarmUpSteps(const nlohmann::json& report);

// What the cure really saves in each of the report's steady steps.
double TrueGainPerStepNs(const Program& program, const Program& cured,
                         const nlohmann::json& report);

// Mean steady steps.
struct Verdict {
  double true_before_ns = 0;
  double true_after_ns = 0;
  double before_ns = 0;
  double after_ns = 0;
  double low_ns = 0;
  double high_ns = 0;

  double Error() const { return after_ns / true_after_ns - 1; }
  double Width() const { return (high_ns - low_ns) / true_after_ns; }
  // Give or take 0.5%, since a range may be a single value.
  bool RangeHoldsTruth() const {
    return low_ns <= 1.005 * true_after_ns && high_ns >= 0.995 * true_after_ns;
  }
};

// Runs `gpuscope whatif`, and throws if it fails. With GPUSCOPE_TEST_KEEP=FOLDER, the traces are
// also left in FOLDER/NAME/before and FOLDER/NAME/after.
Verdict Judge(const Trial& trial, const std::string& name);

// The edits, the times and the program.
std::string Describe(const Trial& trial, const Verdict& verdict);

}  // namespace gpuscope::testing::outcomes
