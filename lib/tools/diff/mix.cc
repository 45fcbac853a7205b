#include "tools/diff/mix.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "core/model/load_fit.h"
#include "tools/analysis/steps/phases.h"
#include "tools/diff/interval.h"

namespace gpuscope::diff {
namespace {

using Traces = std::vector<const UnitSeries*>;
using Keys = std::vector<uint64_t>;  // by unit

// The classes of one trace's units, in order of their first units.
struct Classes {
  struct Class {
    uint64_t key = 0;
    double count = 0;
    double mean_ns = 0;
  };

  Classes(const Keys& keys, const std::vector<double>& times_ns) {
    for (size_t unit = 0; unit < keys.size(); ++unit) {
      const auto [position, is_new] = positions.try_emplace(keys[unit], all.size());
      if (is_new) all.push_back({keys[unit]});
      Class& one = all[position->second];
      one.mean_ns += (times_ns[unit] - one.mean_ns) / ++one.count;
    }
  }

  const Class* Find(uint64_t key) const {
    const auto found = positions.find(key);
    return found == positions.end() ? nullptr : &all[found->second];
  }

  std::vector<Class> all;
  absl::flat_hash_map<uint64_t, size_t> positions;
};

// Whether each value recurs, unlike a step's number.
bool Recurs(const Keys& keys, const UnitSeries& series) {
  return Classes(keys, series.times_ns).all.size() <= keys.size() / 2;
}

// Whether units with equal keys vary under half as much as all units do. With many units in each
// class that is judged by medians too, since a few long steps would hide it from the variance.
bool ExplainsTimes(const Keys& keys, const UnitSeries& series) {
  const Classes classes(keys, series.times_ns);
  if (classes.all.size() < 2 || classes.all.size() > keys.size() / 2) return false;
  const auto count = static_cast<double>(keys.size());
  const double mean_ns = MeanOf(series.times_ns);
  double within = 0, total = 0;
  std::vector<std::vector<double>> members_ns(classes.all.size());
  for (size_t unit = 0; unit < keys.size(); ++unit) {
    within += std::pow(series.times_ns[unit] - classes.Find(keys[unit])->mean_ns, 2);
    total += std::pow(series.times_ns[unit] - mean_ns, 2);
    members_ns[classes.positions.at(keys[unit])].push_back(series.times_ns[unit]);
  }
  if (within / (count - static_cast<double>(classes.all.size())) < total / (count - 1) / 2)
    return true;
  if (classes.all.size() > keys.size() / 10) return false;
  const auto add_deviations = [](const std::vector<double>& times_ns, std::vector<double>& to) {
    const double median_ns = model::Median(times_ns);
    for (const double ns : times_ns) to.push_back(std::abs(ns - median_ns));
  };
  std::vector<double> own_ns, all_ns;
  for (const std::vector<double>& times_ns : members_ns) add_deviations(times_ns, own_ns);
  add_deviations(series.times_ns, all_ns);
  return model::Median(std::move(own_ns)) < model::Median(std::move(all_ns)) / 2;
}

bool HavePhases(const Traces& traces) {
  return absl::c_any_of(traces, [](const UnitSeries* series) {
    return absl::c_adjacent_find(series->phase, std::not_equal_to<>()) != series->phase.end();
  });
}

// Phases are numbered anew, so that one number means the same kernels in every trace.
std::vector<Keys> KeysOfPhases(const Traces& traces) {
  const bool has_phases = HavePhases(traces);
  std::vector<const analysis::Phase*> known;
  std::vector<Keys> keys;
  for (const UnitSeries* series : traces) {
    Keys& own = keys.emplace_back(series->size());
    if (!has_phases) continue;
    Keys numbers;
    for (const analysis::Phase& phase : series->phases) {
      const auto found = absl::c_find_if(known, [&](const analysis::Phase* other) {
        return analysis::AreOnePhase(phase, *other);
      });
      numbers.push_back(found - known.begin());
      if (found == known.end()) known.push_back(&phase);
    }
    // If a change replaced a phase's kernels, its place among equally many phases identifies it.
    for (size_t i = 0; numbers.size() == traces[0]->phases.size() && i < numbers.size(); ++i) {
      if (numbers[i] >= numbers.size() && !absl::c_linear_search(numbers, i)) numbers[i] = i;
    }
    for (size_t unit = 0; unit < own.size(); ++unit) own[unit] = numbers[series->phase[unit]];
  }
  return keys;
}

// Splits the classes further by `values_of`, unless that would leave most units alone in theirs.
template <class ValuesOf>
bool Refine(const Traces& traces, ValuesOf values_of, std::vector<Keys>& keys) {
  std::vector<Keys> refined = keys;
  for (size_t trace = 0; trace < traces.size(); ++trace) {
    const Keys& values = values_of(*traces[trace]);
    for (size_t unit = 0; unit < values.size(); ++unit)
      refined[trace][unit] = absl::HashOf(refined[trace][unit], values[unit]);
    if (!Recurs(refined[trace], *traces[trace])) return false;
  }
  keys = std::move(refined);
  return true;
}

template <class ValuesOf>
bool HaveSameValues(const Traces& traces, ValuesOf values_of) {
  const auto summary = [&](const UnitSeries* series) {
    return absl::c_accumulate(values_of(*series), uint64_t{0});  // the values are hashes
  };
  return absl::c_all_of(traces,
                        [&](auto* series) { return summary(series) == summary(traces[0]); });
}

// Whether the first trace has units of all the sizes that any trace has.
bool ShareSizes(const Traces& traces) {
  const absl::flat_hash_set<uint64_t> known(traces[0]->sizes.begin(), traces[0]->sizes.end());
  return absl::c_all_of(traces, [&](const UnitSeries* series) {
    return absl::c_all_of(series->sizes, [&](uint64_t sizes) { return known.contains(sizes); });
  });
}

std::vector<Keys> KeysOfClasses(const Traces& traces, bool has_equal_counts,
                                std::vector<std::string>& differing_loads) {
  std::vector<Keys> keys = KeysOfPhases(traces);
  const bool has_phases = HavePhases(traces);
  const auto refine_if_useful = [&](auto values_of) {
    return absl::c_any_of(
               traces, [&](auto* series) { return ExplainsTimes(values_of(*series), *series); }) &&
           Refine(traces, values_of, keys);
  };
  for (const auto& argument : traces[0]->arguments) {
    const std::string& name = argument.first;
    if (absl::c_any_of(traces, [&](auto* series) { return series->arguments.count(name) == 0; }))
      continue;
    const auto values_of = [&](const UnitSeries& series) -> const Keys& {
      return series.arguments.at(name);
    };
    if (refine_if_useful(values_of) && !HaveSameValues(traces, values_of))
      differing_loads.push_back(name);
  }
  // A change may well alter the grids, so they are classes only if both sides have the same ones.
  const auto sizes_of = [](const UnitSeries& series) -> const Keys& { return series.sizes; };
  if (HaveSameValues(traces, sizes_of)) {
    refine_if_useful(sizes_of);
  } else if (!has_equal_counts && differing_loads.empty() && !has_phases && ShareSizes(traces) &&
             refine_if_useful(sizes_of)) {
    differing_loads.emplace_back("the kernels' sizes");
  }
  return keys;
}

// The classes that all traces have, each with its share of the before side's units among them.
std::vector<std::pair<uint64_t, double>> SharedClasses(const std::vector<Classes>& classes,
                                                       size_t before_count) {
  std::vector<std::pair<uint64_t, double>> shares;
  double total = 0;
  for (const Classes::Class& one : classes[0].all) {
    if (absl::c_any_of(classes,
                       [&](const Classes& other) { return other.Find(one.key) == nullptr; }))
      continue;
    double count = 0;
    for (size_t trace = 0; trace < before_count; ++trace)
      count += classes[trace].Find(one.key)->count;
    shares.emplace_back(one.key, count);
    total += count;
  }
  for (auto& [key, share] : shares) share /= total;
  return shares;
}

LevelledTimes Level(const UnitSeries& series, const Keys& keys, const Classes& classes,
                    double mean_ns) {
  if (classes.all.size() == 1) return {series.times_ns};
  LevelledTimes levelled;
  double squares = 0, repeated = 0, lone_squares_ns2 = 0;
  for (size_t unit = 0; unit < keys.size(); ++unit) {
    const Classes::Class& one = *classes.Find(keys[unit]);
    // A unit lies closer to the mean of its class for being part of that mean.
    const double residual_ns =
        (series.times_ns[unit] - one.mean_ns) * std::sqrt(one.count / std::max(one.count - 1, 1.0));
    levelled.times_ns.push_back(mean_ns + residual_ns);
    if (one.count == 1) {
      lone_squares_ns2 += std::pow(one.mean_ns / static_cast<double>(keys.size()), 2);
    } else if (one.mean_ns > 0) {
      squares += std::pow(residual_ns / one.mean_ns, 2);
      repeated += 1;
    }
  }
  if (repeated == 0) return {series.times_ns};
  levelled.extra_variance_ns2 = lone_squares_ns2 * squares / repeated;
  return levelled;
}

}  // namespace

EqualMix LevelMix(const Traces& before, const Traces& after, const Pairing& pairing) {
  // A smaller shift of a mean comes from where the trace happens to end.
  constexpr double kMinShift = 0.005;
  Traces traces = before;
  traces.insert(traces.end(), after.begin(), after.end());
  EqualMix mix;
  const std::vector<Keys> keys =
      KeysOfClasses(traces, pairing.has_equal_counts, mix.differing_loads);
  std::vector<Classes> classes;
  classes.reserve(traces.size());
  for (size_t i = 0; i < traces.size(); ++i) classes.emplace_back(keys[i], traces[i]->times_ns);
  const auto shares = SharedClasses(classes, before.size());
  const bool rare_classes_changed = absl::c_any_of(shares, [&](const auto& share) {
    return share.second <= 0.5 &&
           classes.front().Find(share.first)->count != classes.back().Find(share.first)->count;
  });
  const bool reweight =
      pairing.basis != Basis::kWholeRun && (!mix.differing_loads.empty() || !rare_classes_changed);

  double shared_ns[2] = {}, min_shared_units = 1;
  for (size_t i = 0; i < traces.size(); ++i) {
    const auto count = static_cast<double>(traces[i]->size());
    const double mean_ns = MeanOf(traces[i]->times_ns);
    double units = 0, own_ns = 0, equal_ns = 0;  // of the shared classes
    for (const auto& [key, share] : shares) {
      const Classes::Class& one = *classes[i].Find(key);
      units += one.count / count;
      own_ns += one.count / count * one.mean_ns;
      equal_ns += share * one.mean_ns;
    }
    const double shift_ns = units * equal_ns - own_ns;
    const bool differs = std::abs(shift_ns) > kMinShift * mean_ns;
    const bool shifts = reweight && differs;
    mix.has_unexplained_shift |= differs && !reweight;
    mix.is_reweighted |= shifts;
    mix.has_lone_classes |= classes[i].all.size() > shares.size();
    min_shared_units = std::min(min_shared_units, units);
    const bool is_before = i < before.size();
    shared_ns[is_before ? 0 : 1] +=
        equal_ns / static_cast<double>((is_before ? before : after).size());
    (is_before ? mix.before : mix.after)
        .push_back(Level(*traces[i], keys[i], classes[i], mean_ns + (shifts ? shift_ns : 0)));
  }
  if (min_shared_units >= 0.1 && shared_ns[0] > 0) mix.shared_ratio = shared_ns[1] / shared_ns[0];
  return mix;
}

}  // namespace gpuscope::diff
