// Relates the time of a trace's steps to the arguments that explain it, such as batch and tokens.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/serving/step_arguments.h"

namespace gpuscope::analysis {

// Step time jumps by `ns` between two neighbouring values of an argument.
struct Cliff {
  std::string argument;
  double below = 0, above = 0;
  int64_t ns = 0;
  uint64_t steps = 0;  // beyond it
};

struct LoadSummary {
  struct Term {
    std::string argument;
    double ns_per_unit = 0;
    double saved_at_zero_ns = 0;  // of `base_ns`, by a step whose value is 0
    double least = 0, median = 0, most = 0;
  };

  double base_ns = 0;
  std::vector<Term> terms;  // empty if no argument explains the time
  std::optional<Cliff> cliff;
  double median_error = 0;  // as a share of a step's time
};

struct StepLoads {
  // `wanted` is an argument to keep even if the steps have very many.
  StepLoads(const model::Trace& trace, const Steps& steps, absl::string_view wanted = {});

  // Null if no step has it.
  const StepArgument* Find(absl::string_view name) const;
  // The part of the step's time that the argument accounts for, beyond that of its median value.
  double ExtraNs(const LoadSummary::Term& term, uint32_t step) const;

  std::vector<uint32_t> steady;  // the steps that are whole and come after the warm-up
  int64_t median_ns = 0;         // of those
  std::vector<StepArgument> arguments;
  LoadSummary fit;
};

// A step that lacks an argument has none of that load.
double LoadOf(const StepArgument& argument, uint32_t step);

}  // namespace gpuscope::analysis
