// Fits the time of a step to its load, as in "7 ms + 0.2 ms x batch + 24 us x tokens". The report
// and the trigger for slow steps share it.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/types/span.h"

namespace gpuscope::model {

// One measure of load, by step. Every value is finite.
using LoadColumn = std::vector<double>;

struct LoadFit {
  struct Term {
    size_t column = 0;
    double ns_per_unit = 0;  // above zero
  };

  double ExpectedNs(absl::Span<const LoadColumn> columns, size_t step) const {
    double ns = base_ns;
    for (const Term& term : terms) ns += term.ns_per_unit * columns[term.column][step];
    return ns;
  }

  double base_ns = 0;
  std::vector<Term> terms;  // the one that explains the most comes first
};

// Minimises absolute errors, so that a few stalls do not bend the line. A column is used only if it
// clearly helps; with none, `base_ns` is the median. Of many steps, it looks at a bounded sample.
LoadFit FitLoad(absl::Span<const LoadColumn> columns, absl::Span<const double> times_ns);

// `values` is not empty. Of two middle values, gives the larger.
double Median(std::vector<double> values);

}  // namespace gpuscope::model
