// What --by and --percentile need to know of one trace's steps, once the trace is gone.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/load_fit.h"
#include "tools/diff/profile.h"

namespace gpuscope::diff {

// Which steps to compare. With neither, a comparison takes the mean of all.
struct StepChoice {
  bool empty() const { return !by && !percentile; }

  std::optional<std::string> by;     // an argument
  std::optional<double> percentile;  // between 0 and 100
};

struct ChosenSteps {
  struct Load {
    double ns_per_unit = 0;
    model::LoadColumn values;
  };

  // By step, for those that are whole and steady.
  std::vector<double> times_ns;
  std::vector<std::string> classes;  // equal for steps that have about one value of the argument

  std::map<std::string, double> value_of_class;  // one of its values, if they are numbers
  std::map<std::string, Load> loads;             // the arguments that explain the times
  std::vector<std::string> arguments;            // the names of all that the steps have
  // The parts of the mean step: of the commonest classes, or of the steps at the percentile.
  std::map<std::string, std::vector<Part>> parts_by_class;
  std::vector<Part> parts_at_percentile;
};

ChosenSteps ChooseSteps(const analysis::AnalysisContext& context, const StepChoice& choice,
                        format::StringTable& strings);

}  // namespace gpuscope::diff
