// Gives each step the arguments of its own scope, and of the scopes inside it and around it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/steps/steps.h"

namespace gpuscope::analysis {

struct StepArgument {
  struct Use {
    uint32_t step = 0;
    uint32_t argument = 0;  // a row of records.arguments
  };

  std::string name;
  // In order of step. Of nested scopes that have the argument, only the outermost counts.
  std::vector<Use> uses;
  // By step; NaN if it has no number. Two prefills of 100 and 50 tokens give 150. But if each step
  // only repeats one value, as every layer may do, that value counts once.
  std::vector<double> numbers;
};

// In order of name. A program that makes up new names gets only the first 32, and `wanted`.
std::vector<StepArgument> ArgumentsOfSteps(const model::Trace& trace, const Steps& steps,
                                           absl::string_view wanted = {});

// The step's number, or else its first text. Empty if it does not have the argument.
std::string StepValue(const model::Trace& trace, const StepArgument& argument, size_t step);

// The argument as text. Text with commas is a list, such as "4,7" or "['a', 'b']".
std::vector<std::string> ValuesOf(const format::Records& records, const format::Argument& argument);

std::string NumberText(double value);

}  // namespace gpuscope::analysis
