// Compares the two sides of `gpuscope diff`: gives the ratio of their times, a verdict and the
// causes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "tools/diff/causes.h"
#include "tools/diff/interval.h"
#include "tools/diff/side.h"

namespace gpuscope::diff {

// A change of up to this fraction counts as no change.
inline constexpr double kMaxNegligibleChange = 0.02;

enum class Verdict : uint8_t { kSlower, kFaster, kSame, kInconclusive };
absl::string_view VerdictName(Verdict verdict);
Verdict VerdictOf(const Ratio& ratio);

struct SampleSize {
  size_t runs = 0;
  size_t units = 0;
};

struct GateResult {
  enum Outcome : uint8_t {
    kPasses,
    kNoise,  // over the limit, but noise could explain that
    kFails,
    kCannotTell,   // over the limit on one reading of the traces, and not on another
    kUndecidable,  // the traces do not hold what was asked for
  };

  Outcome outcome = kPasses;
  double ratio = 1;  // the one that decided
};

struct Comparison {
  // Whether the after side is slower by more than `fraction`.
  GateResult Gate(double fraction) const;
  bool FailsGate(double fraction) const { return Gate(fraction).outcome == GateResult::kFails; }
  int64_t delta_ns() const { return RoundedNs(ratio.after_ns) - RoundedNs(ratio.before_ns); }

  Verdict verdict = Verdict::kInconclusive;
  std::string reason;           // why the verdict is inconclusive
  bool is_withdrawn = false;    // a cross-check failed, as opposed to there being too much noise
  bool is_undecidable = false;  // too few steps, or too few that are alike
  std::string caveat;           // a warning that a gate repeats when it passes
  StepChoice choice;
  std::vector<std::string> also_levelled;  // loads besides that of --by
  Ratio ratio;
  Basis basis = Basis::kSteps;
  Averaging averaging = Averaging::kAll;
  analysis::StepOrigin step;  // of the after side, unless the basis is kWholeRun
  SampleSize before, after;

  // The ratio of the whole runs' times for the same work, if that work is known to be the same.
  std::optional<double> whole_run_ratio;
  // A slowdown that `ratio` or its interval hides: rare slow steps, or work outside steps.
  std::optional<double> hidden_ratio;
  // What the ratio is on another reading of the traces, if that contradicts the verdict.
  std::optional<double> rival_ratio;

  std::vector<Cause> causes;
  std::vector<std::string> warnings;
  std::vector<analysis::UnreadableFile> unreadable_files;  // of both sides
  // Also true for an export that was made from a folder with such files.
  bool lacks_files = false;
  bool may_lack_work = false;  // the units of either side may have lost GPU work
};

// Takes all the steps of both sides, whatever their choice. Neither side may be empty.
Comparison Compare(const Side& before, const Side& after);

}  // namespace gpuscope::diff
