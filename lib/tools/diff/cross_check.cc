#include "tools/diff/cross_check.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gpuscope::diff {
namespace {

using absl::StrFormat;

// Twice the change that counts as none.
constexpr double kMaxDisagreement = 0.04;

// Means over one side's traces.
struct RunFacts {
  RunFacts(const Side& side, Basis basis) {
    const auto mean = [&](auto value_of) { return side.Mean(basis, value_of); };
    const auto size = [](const UnitSeries& series) { return static_cast<double>(series.size()); };
    units = mean(size);
    steps = mean([](const UnitSeries& series) { return static_cast<double>(series.steps); });
    unit_ns = mean([&](const auto& s) { return absl::c_accumulate(s.times_ns, 0.0) / size(s); });
    wall_ns = mean([&](const UnitSeries& series) { return series.wall_ns / size(series); });
    outside_ns = mean([](const UnitSeries& series) { return series.outside_ns; });
    for (const UnitSeries* series : side.Series(basis)) {
      begins_mid_run |= series->begins_mid_run;
    }
  }

  // The time that the run takes if it has `count` units.
  double RunNs(double count) const { return wall_ns * count + outside_ns; }

  double units = 0, steps = 0;
  double unit_ns = 0, wall_ns = 0;  // for each unit
  double outside_ns = 0;
  bool begins_mid_run = false;
};

bool MayLackWork(const Side& side, Basis basis) {
  return absl::c_any_of(side.Series(basis),
                        [](const UnitSeries* series) { return series->may_lack_work; });
}

class Checker {
 public:
  explicit Checker(Comparison& comparison) : comparison_(comparison) {}

  bool Disagrees(double other) const {
    return Contradicts(other, comparison_.ratio.value, verdict_);
  }

  // The first reason is kept.
  void Withdraw(std::string reason) {
    comparison_.verdict = Verdict::kInconclusive;
    if (!std::exchange(comparison_.is_withdrawn, true)) comparison_.reason = std::move(reason);
  }

  void Dispute(double rival, std::string reason) {
    if (!comparison_.rival_ratio) comparison_.rival_ratio = rival;
    Withdraw(std::move(reason));
  }

  // A reading that is only possible may keep the gate from failing, but not from passing.
  void Doubt(double other, std::string reason) {
    other < comparison_.ratio.value ? Dispute(other, std::move(reason))
                                    : Withdraw(std::move(reason));
  }

 private:
  Comparison& comparison_;
  const Verdict verdict_ = comparison_.verdict;
};

void CheckLoad(const Pairing& pairing, const EqualMix& mix, double ratio, Checker& checker) {
  // With as many steps under the same load, a new kind of step is a change in the program.
  const bool load_differs = !mix.differing_loads.empty();
  if (!mix.has_lone_classes || (pairing.has_equal_counts && !load_differs)) return;
  const std::string what = load_differs
                               ? "Some values of " + absl::StrJoin(mix.differing_loads, ", ")
                               : std::string("Some kinds of step");
  if (!mix.shared_ratio) {
    checker.Dispute(std::min(ratio, 1.0),
                    what + " occur on one side only, and too few steps are left to compare.");
  } else if (checker.Disagrees(*mix.shared_ratio)) {
    checker.Dispute(*mix.shared_ratio,
                    StrFormat("%s occur on one side only. The other steps take %.3f times as long.",
                              what, *mix.shared_ratio));
  }
}

// The sides have different numbers of steps, so one of them may have cut the same work differently.
void CheckCounts(const RunFacts& before, const RunFacts& after, const Pairing& pairing,
                 Checker& checker, Comparison& comparison) {
  const double total_ratio = after.RunNs(after.steps) / before.RunNs(before.steps);
  if (pairing.whole_runs == WorkMatch::kEqual) {
    comparison.whole_run_ratio = total_ratio;
    if (!checker.Disagrees(total_ratio)) return;
    checker.Dispute(
        total_ratio,
        StrFormat("The runs launch the same kernels, in %.0f steps before and %.0f after, "
                  "and the whole run takes %.3f times as long.",
                  before.steps, after.steps, total_ratio));
    return;
  }
  // Units that share no kernels but take the same time are most likely the same.
  const bool is_unconfirmed =
      pairing.may_be_layers || (pairing.share_no_kernels && comparison.verdict != Verdict::kSame);
  if (!is_unconfirmed || before.begins_mid_run || after.begins_mid_run ||
      !checker.Disagrees(total_ratio))
    return;
  checker.Doubt(total_ratio, StrFormat("There are %.0f steps before and %.0f after, and nothing "
                                       "shows that a step holds the same work "
                                       "on both sides. If the two runs did one job, it takes %.3f "
                                       "times as long. Put a scope around "
                                       "each step.",
                                       before.steps, after.steps, total_ratio));
}

}  // namespace

bool Contradicts(double other, double ratio, Verdict verdict) {
  if (verdict == Verdict::kSame) return std::abs(other - 1) > kMaxDisagreement;
  // Work outside the steps dilutes a change, but it cannot all but erase it.
  return verdict != Verdict::kInconclusive && std::log(other) / std::log(ratio) < 0.1;
}

void CrossCheck(const Side& before_side, const Side& after_side, const Pairing& pairing,
                const EqualMix& mix, double mean_ratio, Comparison& comparison) {
  Checker checker(comparison);
  const double ratio = comparison.ratio.value;
  comparison.may_lack_work = MayLackWork(before_side, pairing.before.basis) ||
                             MayLackWork(after_side, pairing.after.basis);
  if (comparison.may_lack_work)
    checker.Withdraw("GPU work was lost, so the times may be too short.");
  if (pairing.before.basis == Basis::kWholeRun) {
    if (pairing.whole_runs == WorkMatch::kEqual) comparison.whole_run_ratio = ratio;
    if (pairing.steps_differ && pairing.whole_runs == WorkMatch::kDiffers) {
      checker.Dispute(std::min(ratio, 1.0),
                      "The steps of the two sides do not hold the same work, and nor do the whole "
                      "runs. Put a scope around each step, or name it with --step.");
    }
    return;
  }
  const RunFacts before(before_side, pairing.before.basis), after(after_side, pairing.after.basis);
  double whole = ratio;
  bool did_same_work = true;
  if (pairing.basis == Basis::kWholeRun) {
    // The sides' steps cannot be set against each other, so what varies by design widens the
    // interval. The runs' own lengths are then a second witness.
    const auto length_ns = [](const UnitSeries& series) { return series.wall_ns; };
    comparison.hidden_ratio = std::min(ratio, after_side.Mean(Basis::kWholeRun, length_ns) /
                                                  before_side.Mean(Basis::kWholeRun, length_ns));
  } else {
    // The runs did the same work as they are, or else once their mixes are made equal.
    did_same_work = pairing.has_equal_counts && mix.differing_loads.empty();
    const double mix_factor = did_same_work ? 1 : mean_ratio * before.unit_ns / after.unit_ns;
    whole = after.RunNs(before.units * mix_factor) / before.RunNs(before.units);
    CheckLoad(pairing, mix, ratio, checker);
  }
  if (did_same_work) comparison.whole_run_ratio = whole;
  if (pairing.basis != Basis::kWholeRun && std::abs(std::log(after.steps / before.steps)) > 0.1)
    CheckCounts(before, after, pairing, checker, comparison);
  if (whole > mean_ratio * (1 + kMaxDisagreement) && whole > comparison.ratio.spread.value_or(1))
    comparison.hidden_ratio = std::max(comparison.hidden_ratio.value_or(0), whole);
  if (checker.Disagrees(whole)) {
    const std::string reason = StrFormat(
        "The steps take %.3f times as long, but with as many steps the whole run takes %.3f times "
        "as long. The change lies outside the steps, in their mix, or in how many run at once.",
        ratio, whole);
    checker.Doubt(whole, reason);
  }
}

}  // namespace gpuscope::diff
