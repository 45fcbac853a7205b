#include "tools/diff/pairing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "core/model/name_kinds.h"

namespace gpuscope::diff {
namespace {

bool AreClose(double a, double b, double tolerance) {
  return std::abs(a - b) <= tolerance * std::max(a, b);
}

double MeanSteps(const Side& side, Basis basis) {
  return side.Mean(basis,
                   [](const UnitSeries& series) { return static_cast<double>(series.steps); });
}

// The kernels that both sides have. Times are shares of all kernel time, averaged over the sides.
struct SharedKernels {
  bool AreEnough() const { return time >= 0.1; }

  double time = 0;
  double equal_time = 0;                         // of those that both sides launch equally often
  uint64_t costliest_equal = 0;                  // the hash of that kernel's name
  bool has_equal_in_each = false;                // one of those is launched in each unit
  double min_factor = INFINITY, max_factor = 0;  // of the launches after to those before
};

SharedKernels CompareKernels(const Side& before, const Side& after, Basis basis, double tolerance) {
  absl::btree_map<uint64_t, std::array<Amount, 2>> kernels;
  std::array<double, 2> total_ns = {};
  for (size_t i = 0; i < 2; ++i) {
    const std::vector<const UnitSeries*> traces = (i == 0 ? before : after).Series(basis);
    for (const UnitSeries* series : traces) {
      for (const analysis::Phase::Work& work : series->kernels) {
        kernels[work.name_hash][i].count += work.count / static_cast<double>(traces.size());
        kernels[work.name_hash][i].ns += work.ns;
        total_ns[i] += work.ns;
      }
    }
  }
  double max_share = 0;
  SharedKernels shared;
  for (const auto& [hash, sides] : kernels) {
    if (sides[0].count == 0 || sides[1].count == 0) continue;
    const double share =
        (sides[0].ns / std::max(total_ns[0], 1.0) + sides[1].ns / std::max(total_ns[1], 1.0)) / 2;
    shared.time += share;
    shared.min_factor = std::min(shared.min_factor, sides[1].count / sides[0].count);
    shared.max_factor = std::max(shared.max_factor, sides[1].count / sides[0].count);
    if (!AreClose(sides[0].count, sides[1].count, tolerance)) continue;
    shared.equal_time += share;
    shared.has_equal_in_each |= sides[0].count > 0.75;
    if (share > max_share) std::tie(max_share, shared.costliest_equal) = std::pair(share, hash);
  }
  return shared;
}

// Time decides, since the kernels of a program's set-up match however long it then runs.
WorkMatch MatchWholeRuns(const SharedKernels& shared) {
  if (shared.AreEnough() && shared.equal_time < 0.8 * shared.time) return WorkMatch::kDiffers;
  return shared.equal_time >= 0.5 ? WorkMatch::kEqual : WorkMatch::kUnknown;
}

// A change may launch some kernels more often, but between a layer and a pass all of them differ.
WorkMatch MatchUnits(const SharedKernels& shared) {
  if (shared.has_equal_in_each || (shared.AreEnough() && shared.equal_time >= shared.time / 2))
    return WorkMatch::kEqual;
  return shared.AreEnough() ? WorkMatch::kDiffers : WorkMatch::kUnknown;
}

bool HaveEqualCounts(const Side& before, const Side& after, Basis basis) {
  return AreClose(MeanSteps(before, basis), MeanSteps(after, basis), 0.02);
}

bool MayBeLayers(const Side& side, Basis basis) {
  return absl::c_any_of(side.Series(basis),
                        [](const UnitSeries* series) { return series->origin.may_be_layers; });
}

// Returns false if the units of this kind are not the same on both sides.
bool TryBasis(const Side& before, const Side& after, Basis basis, Pairing& pairing) {
  if (!before.Has(basis) || !after.Has(basis)) return false;
  const bool has_equal_counts = HaveEqualCounts(before, after, basis);
  const bool has_same_mark =
      basis == Basis::kSteps && before.StepNames(basis) == after.StepNames(basis);
  const bool may_be_layers = MayBeLayers(before, basis) || MayBeLayers(after, basis);
  const SharedKernels shared = CompareKernels(before, after, basis, 0.2);
  const WorkMatch match = has_same_mark ? WorkMatch::kEqual : MatchUnits(shared);
  // Marks with different names and contents need more than a count that could be chance.
  if (match == WorkMatch::kDiffers && (!has_equal_counts || basis == Basis::kSteps)) return false;
  if (match == WorkMatch::kUnknown && !has_equal_counts && may_be_layers) return false;
  pairing.basis = pairing.before.basis = pairing.after.basis = basis;
  pairing.has_equal_counts = has_equal_counts;
  pairing.may_be_layers = may_be_layers;
  if (match == WorkMatch::kDiffers && AreClose(shared.min_factor, shared.max_factor, 0.02))
    pairing.launch_factor = shared.max_factor;
  pairing.share_no_kernels = match == WorkMatch::kUnknown;
  return true;
}

double LaunchesOf(const Side& side, Basis basis, uint64_t name_hash) {
  return side.Mean(basis, [&](const UnitSeries& series) {
    const auto found = absl::c_find_if(
        series.kernels, [&](const auto& work) { return work.name_hash == name_hash; });
    return found == series.kernels.end() ? 0 : found->count;
  });
}

// The side's best units, and how many of them it takes to launch the kernel as often as the whole
// run does.
Pairing::Units UnitsOfWholeRun(const Side& side, Basis basis, uint64_t name_hash) {
  const double in_unit = LaunchesOf(side, basis, name_hash);
  return {basis, in_unit > 0 ? LaunchesOf(side, Basis::kWholeRun, name_hash) / in_unit : 0};
}

std::optional<Basis> BestBasis(const Side& side) {
  for (const Basis basis : {Basis::kSteps, Basis::kSequence}) {
    if (side.Has(basis)) return basis;
  }
  return std::nullopt;
}

}  // namespace

Pairing ChoosePairing(const Side& before, const Side& after) {
  Pairing pairing;
  const SharedKernels shared = CompareKernels(before, after, Basis::kWholeRun, 0.02);
  pairing.whole_runs = MatchWholeRuns(shared);
  // A mark may lie inside the loop. If its count changed and that of the loop's turns did not, the
  // turns are the same work.
  const auto has_equal_counts = [&](Basis basis) {
    return before.Has(basis) && after.Has(basis) && HaveEqualCounts(before, after, basis);
  };
  const bool lies_in_loop =
      before.Has(Basis::kSteps) && has_equal_counts(Basis::kSequence) &&
      !has_equal_counts(Basis::kSteps) &&
      MeanSteps(before, Basis::kSequence) < MeanSteps(before, Basis::kSteps) * 0.6 &&
      model::KindOfName(*before.StepNames(Basis::kSteps).begin()) != model::NameKind::kStep;
  if (lies_in_loop && TryBasis(before, after, Basis::kSequence, pairing)) return pairing;
  for (const Basis basis : {Basis::kSteps, Basis::kSequence}) {
    if (TryBasis(before, after, basis, pairing)) return pairing;
  }
  const std::optional<Basis> first = BestBasis(before), second = BestBasis(after);
  pairing.steps_differ = first && second;
  if (first && second && pairing.whole_runs == WorkMatch::kEqual) {
    const Pairing::Units before_units = UnitsOfWholeRun(before, *first, shared.costliest_equal);
    const Pairing::Units after_units = UnitsOfWholeRun(after, *second, shared.costliest_equal);
    if (before_units.count > 0 && after_units.count > 0)
      std::tie(pairing.before, pairing.after) = std::pair(before_units, after_units);
  }
  return pairing;
}

}  // namespace gpuscope::diff
