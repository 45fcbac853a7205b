#include "core/collectives/pairing.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>

#include "absl/algorithm/container.h"
#include "core/model/trace.h"

namespace gpuscope::collectives {
namespace {

using Collectives = absl::Span<const Collective>;

constexpr int64_t kToleranceNs = 50'000;  // between one short collective's ends on two GPUs
constexpr int64_t kMissPenaltyNs = 10 * kToleranceNs;  // the gap charged for an unpaired collective
constexpr size_t kPartnersEachWay = 400;               // tried for each anchor
constexpr size_t kProbesEachWay = 24;                  // collectives by which one offset is scored
constexpr size_t kPairsInStretch = 16;                 // over which clocks are taken not to drift

// Rows [from, to) within `reach` of `centre`.
std::pair<size_t, size_t> RowsAround(size_t centre, size_t reach, size_t size) {
  return {centre - std::min(centre, reach), std::min(centre + reach + 1, size)};
}

size_t FirstEndingFrom(Collectives list, int64_t time_ns) {
  return absl::c_partition_point(list, [&](const Collective& c) { return c.end_ns < time_ns; }) -
         list.begin();
}

int64_t Median(std::vector<int64_t> values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  absl::c_nth_element(values, middle);
  return *middle;
}

// The row of `other` that is the same collective as `ours` if this offset is right, or kNoRow.
uint32_t PartnerOf(const Collective& ours, Collectives other, int64_t offset_ns) {
  uint32_t best = model::kNoRow;
  int64_t best_ns = INT64_MAX;
  const auto [from, to] =
      RowsAround(FirstEndingFrom(other, ours.end_ns - offset_ns), 3, other.size());
  for (size_t row = from; row < to; ++row) {
    const Collective& theirs = other[row];
    const int64_t apart_ns = std::abs(ours.end_ns - theirs.end_ns - offset_ns);
    const int64_t shorter_ns = std::min(ours.duration_ns(), theirs.duration_ns());
    if (theirs.kind == ours.kind && apart_ns <= kToleranceNs + shorter_ns / 4 &&
        apart_ns < best_ns) {
      best = static_cast<uint32_t>(row);
      best_ns = apart_ns;
    }
  }
  return best;
}

// One possible offset, and how well the collectives around row `anchor` of the reference fit it.
struct Candidate {
  // How many collectives test the offset. The first hit does not count, since it defines the
  // offset.
  double Probes() const { return static_cast<double>(std::max<size_t>(hits + misses, 2) - 1); }
  // Adds a penalty for a small sample, whose fit may be luck.
  double PessimisticMisfit() const { return misfit + 2.5 / std::sqrt(Probes()); }

  size_t anchor = 0;
  int64_t offset_ns = 0;
  size_t hits = 0;
  size_t misses = 0;
  double misfit = 0;  // the mean logarithm of the nanoseconds between paired ends
};

double Misfit(int64_t apart_ns) { return std::log(static_cast<double>(std::abs(apart_ns)) + 1000); }

// Clocks are seldom far apart, so a larger offset needs more evidence.
size_t MinHits(int64_t offset_ns) {
  const int64_t size_ns = std::abs(offset_ns);
  return size_ns <= kLikelyOffsetNs / 10 ? 3 : size_ns <= kLikelyOffsetNs ? 5 : 8;
}

// Tries to pair the collectives around `anchor` at this offset. Stops early once misses outnumber
// hits by `max_excess_misses`.
Candidate ScoreOffset(Collectives reference, Collectives other, size_t anchor, int64_t offset_ns,
                      size_t max_excess_misses) {
  std::vector<int64_t> offsets;
  size_t misses = 0;
  const auto [from, to] = RowsAround(anchor, kProbesEachWay, reference.size());
  for (size_t row = from; row < to && misses < offsets.size() + max_excess_misses; ++row) {
    const Collective& ours = reference[row];
    const int64_t their_end_ns = ours.end_ns - offset_ns;
    if (their_end_ns < other.front().end_ns - kToleranceNs) continue;
    if (their_end_ns - kToleranceNs > other.back().end_ns) break;
    if (const uint32_t partner = PartnerOf(ours, other, offset_ns); partner != model::kNoRow) {
      offsets.push_back(ours.end_ns - other[partner].end_ns);
    } else {
      ++misses;
    }
  }
  Candidate candidate{anchor, offsets.empty() ? offset_ns : Median(offsets), offsets.size(),
                      misses};
  double sum = static_cast<double>(misses) * Misfit(kMissPenaltyNs) - Misfit(0);
  for (const int64_t each_ns : offsets) sum += Misfit(each_ns - candidate.offset_ns);
  candidate.misfit = sum / candidate.Probes();
  return candidate;
}

// How well a wrong offset can fit: the best fit of the reference to another stretch of itself.
double MisfitByChance(Collectives reference) {
  double min_misfit = Misfit(kMissPenaltyNs);
  const size_t anchor = std::min(reference.size() / 4, kProbesEachWay);
  const size_t to = std::min(anchor + 1 + reference.size() / 2, anchor + kPartnersEachWay);
  for (size_t row = anchor + 1; row < to; ++row) {
    const int64_t offset_ns = reference[anchor].end_ns - reference[row].end_ns;
    if (offset_ns >= -2 * kToleranceNs || reference[row].kind != reference[anchor].kind) continue;
    const Candidate fit = ScoreOffset(reference, reference, anchor, offset_ns, kProbesEachWay);
    if (fit.hits >= MinHits(0)) min_misfit = std::min(min_misfit, fit.misfit);
  }
  return min_misfit;
}

// Calls `visit(anchor, partner)` with a few rows of `anchors`, and the rows of `list` that each may
// pair with: those near it in time, and those near it in number, in case the clocks are far apart.
template <class Visitor>
void ForEachCandidatePair(Collectives anchors, Collectives list, Visitor visit) {
  const size_t last = anchors.size() - 1;
  for (const size_t anchor : {size_t{0}, size_t{1}, last / 2, last}) {
    const auto [from, to] =
        RowsAround(FirstEndingFrom(list, anchors[anchor].end_ns), kPartnersEachWay, list.size());
    for (size_t row = from; row < to; ++row) visit(anchor, row);
    const auto [other_from, other_to] = RowsAround(anchor, kPartnersEachWay / 4, list.size());
    for (size_t row = other_from; row < other_to; ++row) {
      if (row < from || row >= to) visit(anchor, row);
    }
  }
}

std::vector<Candidate> FindCandidates(Collectives reference, Collectives other, int64_t max_ns) {
  std::vector<Candidate> all;
  const auto consider = [&](size_t ours, size_t theirs) {
    const int64_t offset_ns = reference[ours].end_ns - other[theirs].end_ns;
    if (reference[ours].kind != other[theirs].kind || std::abs(offset_ns) > max_ns) return;
    const Candidate fit = ScoreOffset(reference, other, ours, offset_ns, 5);
    if (fit.hits >= std::max(MinHits(offset_ns), 2 * fit.misses)) all.push_back(fit);
  };
  ForEachCandidatePair(reference, other, consider);
  ForEachCandidatePair(other, reference,
                       [&](size_t theirs, size_t ours) { consider(ours, theirs); });
  return all;
}

template <class Test>
void KeepIf(std::vector<Candidate>& candidates, Test passes) {
  candidates.erase(std::remove_if(candidates.begin(), candidates.end(), std::not_fn(passes)),
                   candidates.end());
}

// Keeps the candidates that fit about as well as the best; a very regular job has one for each
// step. Returns by how much the best beats chance, roughly in standard deviations.
double KeepBest(std::vector<Candidate>& candidates, double misfit_by_chance) {
  const auto significance = [&](const Candidate& each) {
    return (misfit_by_chance - each.misfit) * std::sqrt(each.Probes());
  };
  double max_significance = 0;
  for (const Candidate& each : candidates)
    max_significance = std::max(max_significance, significance(each));
  // Among hundreds of offsets, luck alone gives 4 or 5.
  const bool is_significant = max_significance > 6;
  if (is_significant)
    KeepIf(candidates, [&](const auto& each) { return significance(each) > max_significance / 2; });
  const Candidate best = *absl::c_min_element(candidates, [](const auto& a, const auto& b) {
    return a.PessimisticMisfit() < b.PessimisticMisfit();
  });
  const double limit = (is_significant ? best.misfit : best.PessimisticMisfit()) + std::log(2.0);
  KeepIf(candidates, [&](const auto& each) { return each.misfit <= limit; });
  return max_significance;
}

const Candidate& NearestTo(const std::vector<Candidate>& candidates, int64_t offset_ns) {
  return *absl::c_min_element(candidates, [&](const Candidate& a, const Candidate& b) {
    return std::abs(a.offset_ns - offset_ns) < std::abs(b.offset_ns - offset_ns);
  });
}

// Pairs every collective, working outwards from the anchor so as to follow the clocks' drift.
std::vector<uint32_t> PairAll(Collectives reference, Collectives other, const Candidate& start) {
  std::vector<uint32_t> partners(reference.size(), model::kNoRow);
  std::vector<bool> taken(other.size());
  int64_t offset_ns = start.offset_ns;
  const auto pair = [&](size_t row) {
    const uint32_t partner = PartnerOf(reference[row], other, offset_ns);
    if (partner == model::kNoRow || taken[partner]) return;
    taken[partner] = true;
    partners[row] = partner;
    const int64_t error_ns = reference[row].end_ns - other[partner].end_ns - offset_ns;
    offset_ns += std::clamp(error_ns, -kToleranceNs, kToleranceNs) / 4;
  };
  for (size_t row = start.anchor; row < reference.size(); ++row) pair(row);
  offset_ns = start.offset_ns;
  for (size_t row = start.anchor; row-- > 0;) pair(row);
  return partners;
}

// Neither GPU can finish before the other has begun, so every pair bounds the offset both ways.
void MeasureOffset(Collectives reference, Collectives other, Pairing& pairing) {
  struct Bounds {
    int64_t min_ns = -format::kMaxTimeNs;
    int64_t max_ns = format::kMaxTimeNs;
  };
  std::vector<int64_t> offsets;
  const size_t stretch_count = std::max<size_t>(pairing.pairs / kPairsInStretch, 1);
  std::vector<Bounds> stretches(stretch_count);
  for (size_t row = 0; row < reference.size(); ++row) {
    if (pairing.partner[row] == model::kNoRow) continue;
    const Collective& ours = reference[row];
    const Collective& theirs = other[pairing.partner[row]];
    Bounds& bounds = stretches[offsets.size() * stretch_count / pairing.pairs];
    bounds.min_ns = std::max(bounds.min_ns, ours.start_ns - theirs.end_ns);
    bounds.max_ns = std::min(bounds.max_ns, ours.end_ns - theirs.start_ns);
    offsets.push_back(ours.end_ns - theirs.end_ns);
  }
  const int64_t median_ns = Median(offsets);
  const bool may_agree =
      std::abs(median_ns) <= kToleranceNs &&
      absl::c_all_of(stretches, [](auto b) { return b.min_ns <= 0 && 0 <= b.max_ns; });
  pairing.offset_ns = may_agree ? 0 : median_ns;
  for (const Bounds& bounds : stretches) {
    pairing.uncertainty_ns =
        std::max({pairing.uncertainty_ns, std::abs(bounds.min_ns - pairing.offset_ns),
                  std::abs(bounds.max_ns - pairing.offset_ns)});
  }
}

}  // namespace

std::optional<Pairing> PairCollectives(Collectives reference, Collectives other,
                                       int64_t max_offset_ns) {
  if (std::min(reference.size(), other.size()) < MinHits(0)) return std::nullopt;
  std::vector<Candidate> candidates = FindCandidates(reference, other, max_offset_ns);
  if (candidates.empty()) return std::nullopt;
  const bool distinct = KeepBest(candidates, MisfitByChance(reference)) > 8;
  const Candidate& nearest = NearestTo(candidates, 0);
  const int64_t nearest_ns = nearest.offset_ns;
  const int64_t first_to_first_ns = reference[0].end_ns - other[0].end_ns;
  Pairing pairing;
  pairing.offset_is_reliable = distinct || std::abs(nearest_ns) <= kLikelyOffsetNs;
  // Among offsets that fit equally well, prefer the one nearest to 0, since clocks usually agree.
  // Prefer the one that pairs the first collective of each list if both lists seem to cover the
  // same collectives, or if no offset is reliable.
  const bool barely_overlaps = 2 * nearest.hits < std::min(reference.size(), kProbesEachWay);
  const bool same_stretch = reference.size() == other.size() &&
                            std::abs(nearest_ns) > kToleranceNs &&
                            (std::abs(first_to_first_ns) <= kLikelyOffsetNs || barely_overlaps);
  const int64_t expected_ns = same_stretch || !pairing.offset_is_reliable ? first_to_first_ns : 0;
  pairing.partner = PairAll(reference, other, NearestTo(candidates, expected_ns));
  pairing.pairs =
      static_cast<uint32_t>(reference.size() - absl::c_count(pairing.partner, model::kNoRow));
  if (pairing.pairs < MinHits(0)) return std::nullopt;
  MeasureOffset(reference, other, pairing);
  // The other candidates may be right too, so the uncertainty must reach them.
  const int64_t own_uncertainty_ns = pairing.uncertainty_ns;
  for (const Candidate& rival : candidates) {
    const int64_t apart_ns = std::abs(rival.offset_ns - pairing.offset_ns);
    if (apart_ns <= own_uncertainty_ns) continue;
    pairing.uncertainty_ns =
        std::max(pairing.uncertainty_ns, std::min(apart_ns, format::kMaxTimeNs) + kToleranceNs);
  }
  return pairing;
}

}  // namespace gpuscope::collectives
