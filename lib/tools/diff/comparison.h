// Compares the two sides of `gpuscope diff`: gives the ratio of their times, a verdict and the
// causes.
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

struct SampleSize {
  size_t runs = 0;
  size_t units = 0;
};

struct Comparison {
  // Whether the after side is slower by more than `fraction`, and noise cannot explain the
  // slowdown.
  bool FailsGate(double fraction) const { return ratio.value > 1 + fraction && ratio.low() > 1; }
  int64_t delta_ns() const { return RoundedNs(ratio.after_ns) - RoundedNs(ratio.before_ns); }

  Verdict verdict = Verdict::kInconclusive;
  Ratio ratio;
  Basis basis = Basis::kSteps;
  Averaging averaging = Averaging::kTypical;
  std::string step;  // the step's name, if the basis is kSteps
  SampleSize before, after;
  std::vector<Cause> causes;
  std::vector<std::string> warnings;
  std::vector<analysis::UnreadableFile> unreadable_files;  // of both sides
  // Also true for an export that was made from a folder with such files.
  bool lacks_files = false;
};

// Neither side may be empty.
Comparison Compare(const Side& before, const Side& after);

}  // namespace gpuscope::diff
