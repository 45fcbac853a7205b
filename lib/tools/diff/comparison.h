// Is one side slower than the other, and why?
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "tools/diff/causes.h"
#include "tools/diff/interval.h"
#include "tools/diff/side.h"

namespace gpuscope::diff {

enum class Verdict : uint8_t { kSlower, kFaster, kSame, kInconclusive };
absl::string_view VerdictName(Verdict verdict);

struct Evidence {
  size_t runs = 0;
  size_t units = 0;
};

struct Comparison {
  // Whether it is slower by over `fraction`, and noise does not explain that.
  bool FailsGate(double fraction) const { return ratio.value > 1 + fraction && ratio.low() > 1; }
  int64_t delta_ns() const { return RoundedNs(ratio.after_ns) - RoundedNs(ratio.before_ns); }

  Verdict verdict = Verdict::kInconclusive;
  Ratio ratio;
  Basis basis = Basis::kSteps;
  Averaging averaging = Averaging::kTypical;
  std::string step;  // its name, for kSteps
  Evidence before, after;
  std::vector<Cause> causes;
  std::vector<std::string> warnings;
};

// Neither side is empty.
Comparison Compare(const Side& before, const Side& after);

}  // namespace gpuscope::diff
