#include "tools/diff/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "tools/diff/cross_check.h"
#include "tools/diff/mix.h"
#include "tools/diff/pairing.h"
#include "tools/diff/stalls.h"
#include "tools/diff/warnings.h"

namespace gpuscope::diff {
namespace {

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

// The plain mean of each trace's levelled times, for `count` units.
std::vector<TimeEstimate> MeansOf(const std::vector<LevelledTimes>& traces, double count) {
  std::vector<TimeEstimate> means;
  for (const LevelledTimes& trace : traces) {
    TimeEstimate& mean = means.emplace_back(EstimateMean(trace.times_ns));
    mean.mean_ns *= count;
    mean.variance_ns2 = (mean.variance_ns2 + trace.extra_variance_ns2) * count * count;
  }
  return means;
}

std::vector<TimeEstimate> TrimmedMeansOf(const Side& side, Basis basis) {
  std::vector<TimeEstimate> means;
  for (const UnitSeries* series : side.Series(basis)) means.push_back(series->trimmed_mean);
  return means;
}

// The mean over the traces of each unit's time. Warm-up can end at different steps, so the traces
// are lined up at their ends.
std::vector<double> MeanByPosition(const std::vector<LevelledTimes>& traces) {
  size_t size = SIZE_MAX;
  for (const LevelledTimes& trace : traces) size = std::min(size, trace.times_ns.size());
  std::vector<double> means_ns(size);
  for (const LevelledTimes& trace : traces) {
    const size_t skipped = trace.times_ns.size() - size;
    for (size_t i = 0; i < size; ++i)
      means_ns[i] += trace.times_ns[skipped + i] / static_cast<double>(traces.size());
  }
  return means_ns;
}

void Judge(const std::vector<TimeEstimate>& before, const std::vector<TimeEstimate>& after,
           std::optional<double> paired_margin, Comparison& comparison) {
  comparison.before = SizeOf(before);
  comparison.after = SizeOf(after);
  comparison.ratio = EstimateRatio(before, after, paired_margin);
  if (AreIdentical(before, after)) comparison.ratio.spread = 1;
  comparison.verdict = VerdictOf(comparison.ratio);
}

// Every unit counts, the slow ones too.
Comparison CompareMeans(const Side& before, const Side& after, const Pairing& pairing,
                        const EqualMix& mix) {
  const auto before_runs = before.ByRun(MeansOf(mix.before, pairing.before.count));
  const auto after_runs = after.ByRun(MeansOf(mix.after, pairing.after.count));
  std::vector<double> before_ns = MeanByPosition(mix.before);
  std::vector<double> after_ns = MeanByPosition(mix.after);
  Comparison comparison;
  comparison.basis = pairing.basis;
  Judge(before_runs, after_runs,
        pairing.has_equal_counts ? PairedMargin(before_ns, after_ns) : std::nullopt, comparison);
  if (!pairing.has_equal_counts) {
    // The longer run may go on to other work, such as longer sequences, so only its start counts.
    before_ns.resize(std::min(before_ns.size(), after_ns.size()));
    after_ns.resize(before_ns.size());
  }
  // The stalls must also stand out from the differences between runs.
  if (comparison.verdict == Verdict::kInconclusive && HasNewStalls(before_ns, after_ns) &&
      EstimateRatio(before_runs, after_runs, 0).low() > 1) {
    comparison.hidden_ratio = comparison.ratio.value;
  }
  // If the shorter run's steps vary just as the longer one's first steps do, they are the same
  // work.
  if (!pairing.has_equal_counts && pairing.basis != Basis::kWholeRun &&
      comparison.verdict == Verdict::kInconclusive && before_runs.size() == 1 &&
      after_runs.size() == 1) {
    const std::vector<TimeEstimate> first{EstimateMean(before_ns)}, second{EstimateMean(after_ns)};
    if (first[0].mean_ns <= 0 || second[0].mean_ns <= 0) return comparison;
    const Ratio start = EstimateRatio(first, second, PairedMargin(before_ns, after_ns));
    if (start.spread && start.low() > 1 && !comparison.hidden_ratio)
      comparison.hidden_ratio = start.value;
  }
  return comparison;
}

// A few stalls on a busy machine widen the interval of the plain means. The typical units may then
// still show a verdict, which is taken unless the plain means contradict it. They are also taken if
// they give the same result, since their causes are free of what only the first and last unit do.
void TryTypicalUnits(const Side& before, const Side& after, Comparison& comparison) {
  const double mean_ratio = comparison.ratio.value;
  Comparison typical = comparison;
  typical.averaging = Averaging::kTypical;
  Judge(before.ByRun(TrimmedMeansOf(before, typical.basis)),
        after.ByRun(TrimmedMeansOf(after, typical.basis)), std::nullopt, typical);
  if (typical.verdict == Verdict::kInconclusive) return;
  if (comparison.verdict != Verdict::kInconclusive) {
    const auto is_close = [](double a, double b) { return std::abs(a / b - 1) < 0.002; };
    if (typical.verdict == comparison.verdict &&
        is_close(typical.ratio.before_ns, comparison.ratio.before_ns) &&
        is_close(typical.ratio.after_ns, comparison.ratio.after_ns)) {
      comparison = std::move(typical);
    }
    return;
  }
  if (Contradicts(mean_ratio, typical.ratio.value, typical.verdict)) {
    comparison.reason = absl::StrFormat(
        "A few slow steps decide the ratio. The typical step takes %.3f times as long; record more "
        "steps to see whether the slow ones recur.",
        typical.ratio.value);
    return;
  }
  comparison = std::move(typical);
  if (std::abs(mean_ratio - comparison.ratio.value) > kMaxNegligibleChange) {
    comparison.warnings.push_back(absl::StrFormat(
        "The slowest and the fastest tenth of the steps are left out. With them the ratio is %.3f.",
        mean_ratio));
  }
}

NamedParts PartsOf(const Side& side, const Pairing::Units& units, Averaging averaging) {
  NamedParts parts = side.MeanParts(units.basis, averaging);
  for (NamedPart& part : parts)
    part.amount = {part.amount.ns * units.count, part.amount.count * units.count};
  return parts;
}

void AddCauses(const Side& before, const Side& after, const Pairing& pairing, const EqualMix& mix,
               Comparison& comparison) {
  const NamedParts before_parts = PartsOf(before, pairing.before, comparison.averaging);
  const NamedParts after_parts = PartsOf(after, pairing.after, comparison.averaging);
  comparison.causes = mix.is_reweighted
                          ? FindCausesBesideMix(before_parts, after_parts, comparison.delta_ns())
                          : FindCauses(before_parts, after_parts, comparison.delta_ns());
  if (absl::c_none_of(comparison.causes, [](const Cause& cause) { return cause.kind == "mix"; }))
    return;
  comparison.warnings.emplace_back(
      "The sides have different mixes of steps, so the time after is that for the mix before.");
}

}  // namespace

absl::string_view VerdictName(Verdict verdict) {
  static constexpr absl::string_view kNames[] = {"slower", "faster", "same", "inconclusive"};
  return kNames[static_cast<size_t>(verdict)];
}

Verdict VerdictOf(const Ratio& ratio) {
  if (!ratio.spread) return Verdict::kInconclusive;
  if (ratio.low() > 1 + kMaxNegligibleChange) return Verdict::kSlower;
  if (ratio.high() < 1 - kMaxNegligibleChange) return Verdict::kFaster;
  const bool is_within =
      ratio.low() >= 1 - kMaxNegligibleChange && ratio.high() <= 1 + kMaxNegligibleChange;
  return is_within ? Verdict::kSame : Verdict::kInconclusive;
}

GateResult Comparison::Gate(double fraction) const {
  const auto is_over = [&](std::optional<double> value) { return value > 1 + fraction; };
  if (is_undecidable) return {GateResult::kUndecidable, ratio.value};
  if (rival_ratio && is_over(rival_ratio) != is_over(ratio.value)) {
    return {GateResult::kCannotTell, std::max(*rival_ratio, ratio.value)};
  }
  if (is_over(ratio.value) && ratio.low() > 1) return {GateResult::kFails, ratio.value};
  if (hidden_ratio && is_over(hidden_ratio)) return {GateResult::kFails, *hidden_ratio};
  return {is_over(ratio.value) ? GateResult::kNoise : GateResult::kPasses, ratio.value};
}

Comparison Compare(const Side& before, const Side& after) {
  const Pairing pairing = ChoosePairing(before, after);
  const bool has_steps = pairing.basis != Basis::kWholeRun;
  const EqualMix mix =
      LevelMix(before.Series(pairing.before.basis), after.Series(pairing.after.basis), pairing);
  Comparison comparison = CompareMeans(before, after, pairing, mix);
  const double mean_ratio = comparison.ratio.value;
  if (has_steps && !mix.is_reweighted) TryTypicalUnits(before, after, comparison);
  CrossCheck(before, after, pairing, mix, mean_ratio, comparison);
  AddCauses(before, after, pairing, mix, comparison);
  if (has_steps) comparison.step = after.Series(pairing.basis)[0]->origin;
  AddWarnings(before, after, pairing, comparison);
  return comparison;
}

}  // namespace gpuscope::diff
