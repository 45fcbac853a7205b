#include "tools/diff/comparison.h"

#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/loss.h"

namespace gpuscope::diff {
namespace {

using absl::StrCat;

// A change of up to this fraction counts as no change.
constexpr double kMaxNegligibleChange = 0.02;

Verdict VerdictOf(const Ratio& ratio) {
  if (!ratio.spread) return Verdict::kInconclusive;
  if (ratio.low() > 1 + kMaxNegligibleChange) return Verdict::kSlower;
  if (ratio.high() < 1 - kMaxNegligibleChange) return Verdict::kFaster;
  const bool is_within =
      ratio.low() >= 1 - kMaxNegligibleChange && ratio.high() <= 1 + kMaxNegligibleChange;
  return is_within ? Verdict::kSame : Verdict::kInconclusive;
}

SampleSize SizeOf(const std::vector<TimeEstimate>& runs) {
  SampleSize size{runs.size()};
  for (const TimeEstimate& run : runs) size.units += run.samples;
  return size;
}

// Identical sides are the same measurement twice, so there is no noise to allow for.
bool AreIdentical(const std::vector<TimeEstimate>& before, const std::vector<TimeEstimate>& after) {
  return absl::c_equal(before, after, [](const TimeEstimate& a, const TimeEstimate& b) {
    return a.samples == b.samples && a.mean_ns == b.mean_ns && a.variance_ns2 == b.variance_ns2;
  });
}

// Each side finds its repeating sequence alone, so one may find a layer and the other a whole step.
// Returns false if most of the kernels that both sides have differ in count.
bool SequencesMatch(const NamedParts& before, const NamedParts& after) {
  std::map<absl::string_view, std::pair<double, double>> counts;
  for (const NamedPart& part : before) counts[part.name].first += part.amount.count;
  for (const NamedPart& part : after) counts[part.name].second += part.amount.count;
  int equal_minus_unequal = 0;
  for (const auto& [name, count] : counts) {
    if (count.first > 0 && count.second > 0)
      equal_minus_unequal += std::abs(count.first - count.second) < 0.5 ? 1 : -1;
  }
  return equal_minus_unequal >= 0;
}

// Leaves out the causes, which are needed only for the averaging that is chosen.
Comparison CompareAs(const Side& before, const Side& after, Basis basis, Averaging averaging) {
  const std::vector<TimeEstimate> before_times = before.RunTimes(basis, averaging);
  const std::vector<TimeEstimate> after_times = after.RunTimes(basis, averaging);
  Comparison comparison;
  comparison.basis = basis;
  comparison.averaging = averaging;
  comparison.before = SizeOf(before_times);
  comparison.after = SizeOf(after_times);
  comparison.ratio = EstimateRatio(before_times, after_times);
  if (AreIdentical(before_times, after_times)) comparison.ratio.spread = 1;
  comparison.verdict = VerdictOf(comparison.ratio);
  if (basis == Basis::kSequence &&
      !SequencesMatch(before.MeanParts(basis, averaging), after.MeanParts(basis, averaging))) {
    comparison.verdict = Verdict::kInconclusive;
    comparison.warnings.emplace_back(
        "The two kernel sequences do not hold the same work; put a scope around each step.");
  }
  return comparison;
}

void WarnIfDifferent(absl::string_view topic, const std::set<std::string>& before,
                     const std::set<std::string>& after, std::vector<std::string>& warnings) {
  if (before.empty() || after.empty() || before == after) return;
  warnings.push_back(StrCat("The ", topic, " differ: ", absl::StrJoin(before, ", "), " before, ",
                            absl::StrJoin(after, ", "), " after."));
}

void AddLosses(const Side& side, absl::string_view name, Comparison& comparison) {
  if (side.losses().empty()) return;
  comparison.warnings.push_back(
      StrCat("Data was lost ", name, ": ", absl::StrJoin(side.losses(), ", "), "."));
  comparison.lacks_files |=
      side.losses().count(std::string(base::LossName(base::Loss::kUnreadableFile))) > 0;
  for (const analysis::UnreadableFile& file : side.unreadable_files()) {
    comparison.unreadable_files.push_back(file);
    comparison.warnings.push_back(StrCat("Could not read ", file.file, ": ", file.error, "."));
  }
}

void AddWarnings(const Side& before, const Side& after, Comparison& comparison) {
  std::vector<std::string>& warnings = comparison.warnings;
  if (comparison.basis == Basis::kSteps)
    WarnIfDifferent("steps", before.step_names(), after.step_names(), warnings);
  if (comparison.basis == Basis::kWholeRun) {
    warnings.emplace_back(
        "Found no steps and no repeating kernel sequence on both sides, so whole runs are "
        "compared. That "
        "means something only if they did the same work.");
  }
  if (!comparison.ratio.spread) {
    warnings.emplace_back(
        "One sample on each side gives no interval; record more steps or more runs.");
  }
  for (const auto& [topic, values] : before.conditions()) {
    if (const auto other = after.conditions().find(topic); other != after.conditions().end()) {
      WarnIfDifferent(topic, values, other->second, warnings);
    }
  }
  AddLosses(before, "before", comparison);
  AddLosses(after, "after", comparison);
}

}  // namespace

absl::string_view VerdictName(Verdict verdict) {
  static constexpr absl::string_view kNames[] = {"slower", "faster", "same", "inconclusive"};
  return kNames[static_cast<size_t>(verdict)];
}

Comparison Compare(const Side& before, const Side& after) {
  Basis basis = Basis::kWholeRun;
  for (const Basis better : {Basis::kSequence, Basis::kSteps}) {
    if (before.Has(better) && after.Has(better)) basis = better;
  }
  Comparison comparison = CompareAs(before, after, basis, Averaging::kTypical);
  // The trimmed mean hides rare events, such as a stall in every twentieth step. So the plain mean
  // is compared too, and is used when it shows a clear change that the trimmed mean misses.
  Comparison untrimmed = CompareAs(before, after, basis, Averaging::kAll);
  const bool is_clear =
      untrimmed.verdict == Verdict::kSlower || untrimmed.verdict == Verdict::kFaster;
  const bool intervals_are_disjoint = untrimmed.ratio.low() > comparison.ratio.high() ||
                                      untrimmed.ratio.high() < comparison.ratio.low();
  if (is_clear && (untrimmed.verdict != comparison.verdict || intervals_are_disjoint)) {
    comparison = std::move(untrimmed);
  } else if (comparison.verdict == Verdict::kSame &&
             std::abs(untrimmed.ratio.value - 1) > 2 * kMaxNegligibleChange) {
    comparison.warnings.emplace_back(
        "A few outliers, which were left out, change the mean by over 4%.");
  }
  comparison.causes =
      FindCauses(before.MeanParts(basis, comparison.averaging),
                 after.MeanParts(basis, comparison.averaging), comparison.delta_ns());
  if (basis == Basis::kSteps) comparison.step = *after.step_names().begin();
  AddWarnings(before, after, comparison);
  return comparison;
}

}  // namespace gpuscope::diff
