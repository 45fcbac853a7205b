#include "tools/analysis/serving/fleet.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "absl/algorithm/container.h"
#include "core/model/name_kinds.h"
#include "core/model/names.h"

namespace gpuscope::analysis {
namespace {

// The load of a program that does not state its own.
constexpr char kBlocksOfKernels[] = "blocks launched";

// Positions that are spread evenly over `size`, and do not keep time with a period.
std::vector<size_t> SpreadOver(size_t size, size_t count) {
  std::vector<size_t> positions(std::min(count, size));
  for (size_t i = 0; i < positions.size(); ++i)
    positions[i] = i * size / positions.size() + i * i % 1009 % (size / positions.size());
  return positions;
}

double BlocksOfStep(StepExplainer& explainer, uint32_t step) {
  const model::Trace& trace = explainer.context.trace;
  double blocks = 0;
  for (const uint32_t row : explainer.work().Of(step)) {
    const auto& grid = trace.ShapeOf(trace.records.operations[row]).grid;
    blocks += static_cast<double>(grid[0]) * grid[1] * grid[2];
  }
  return blocks;
}

// A kernel is the same part wherever it is launched.
auto NameOfPart(const PartChange& part) {
  return std::tuple(part.kind, absl::string_view(part.name),
                    part.kind == PartKind::kOperation ? absl::string_view() : part.scope);
}

}  // namespace

void FleetBuilder::SampleParts(StepExplainer& explainer, const std::vector<uint32_t>& steps,
                               Profile& profile) {
  constexpr size_t kSamples = 32;
  constexpr size_t kMaxParts = 48;
  std::vector<PartTotals> of_steps;
  PartTotals all;
  for (const size_t position : SpreadOver(steps.size(), std::min(kSamples, steps.size() / 2))) {
    profile.samples.push_back({position, {}});
    explainer.AddParts(steps[position], of_steps.emplace_back());
    for (const auto& [key, part] : of_steps.back()) {
      if (const auto [sum, is_new] = all.try_emplace(key, part); !is_new) sum->second.ns += part.ns;
    }
  }
  std::vector<std::pair<double, PartKey>> costliest;
  for (const auto& [key, part] : all) costliest.emplace_back(-part.ns, key);
  absl::c_sort(costliest);
  costliest.resize(std::min(costliest.size(), kMaxParts));
  for (const auto& [negated_ns, key] : costliest) {
    PartChange part = DescribePart(explainer.context, std::get<PartKind>(key), all[key]);
    if (part.kind == PartKind::kOperation) part.stack.clear();  // it is only that of the wait
    const size_t position =
        absl::c_find_if(profile.parts,
                        [&](auto& other) { return NameOfPart(other) == NameOfPart(part); }) -
        profile.parts.begin();
    if (position == profile.parts.size()) profile.parts.push_back(std::move(part));
    for (size_t i = 0; i < of_steps.size(); ++i) {
      profile.samples[i].ns.resize(profile.parts.size());
      profile.samples[i].ns[position] += static_cast<float>(of_steps[i][key].ns);
    }
  }
}

void FleetBuilder::Add(StepExplainer& explainer, const Tail& tail) {
  constexpr size_t kMinSteps = 10;
  constexpr size_t kMaxSteps = 256;
  const AnalysisContext& context = explainer.context;
  const std::vector<uint32_t>& steady = explainer.loads.steady;
  if (steady.size() < kMinSteps) return;
  const pb::Process& process = context.trace.state.process();
  Profile& profile = by_kind_[{process.program(), context.steps.origin.name}].emplace_back();
  profile.member = {
      context.process, model::ProcessName(process), tail.steps, tail.p50_ns, tail.p99_ns, 1, 0, {}};
  std::vector<uint32_t> steps;
  for (const size_t position : SpreadOver(steady.size(), kMaxSteps))
    steps.push_back(steady[position]);
  for (const uint32_t step : steps) {
    profile.times_ns.push_back(static_cast<double>(context.steps.all[step].time.duration_ns));
    profile.loads[kBlocksOfKernels].push_back(BlocksOfStep(explainer, step));
    for (const StepArgument& argument : explainer.loads.arguments) {
      if (model::MayBeLoad(argument.name) && argument.name != kBlocksOfKernels)
        profile.loads[argument.name].push_back(LoadOf(argument, step));
    }
  }
  SampleParts(explainer, steps, profile);
  for (const uint32_t step : steady)
    profile.steady_ns += static_cast<double>(context.steps.all[step].time.duration_ns);
  for (const TailGroup& group : tail.groups) {
    if (group.cause.IsWork()) continue;
    profile.member.stall_share += static_cast<double>(group.lost_ns) / profile.steady_ns;
    if (!profile.stall || group.lost_ns > profile.stall->lost_ns) profile.stall = group;
  }
}

// One line is fitted to the steps of all processes. Returns the loads that it uses.
std::vector<std::string> FleetBuilder::ExpectTimes(Profiles& profiles) {
  std::vector<std::string> names;
  for (const auto& load : profiles[0].loads) {
    if (absl::c_all_of(profiles, [&](auto& other) { return other.loads.count(load.first) > 0; }))
      names.push_back(load.first);
  }
  std::vector<model::LoadColumn> columns(names.size());
  std::vector<double> times_ns;
  for (const Profile& profile : profiles) {
    absl::c_copy(profile.times_ns, std::back_inserter(times_ns));
    for (size_t i = 0; i < names.size(); ++i)
      absl::c_copy(profile.loads.at(names[i]), std::back_inserter(columns[i]));
  }
  const model::LoadFit fit = model::FitLoad(columns, times_ns);
  size_t row = 0;
  for (Profile& profile : profiles) {
    std::vector<std::pair<double, double>> ratios;  // with the expected time
    for (const double ns : profile.times_ns) {
      const double expected_ns =
          profile.expected_ns.emplace_back(std::max(fit.ExpectedNs(columns, row++), 1.0));
      ratios.emplace_back(std::max(ns, 1.0) / expected_ns, expected_ns);
    }
    absl::c_sort(ratios);
    profile.median_ratio = ratios[ratios.size() / 2].first;
    // Whether a rare stall is in the sample is chance, so the worst few are left out.
    ratios.resize(ratios.size() - ratios.size() / 50 - 1);
    double sum_ns = 0, expected_sum_ns = 0;
    for (const auto& [ratio, expected_ns] : ratios)
      sum_ns += ratio * expected_ns, expected_sum_ns += expected_ns;
    profile.usual_ratio = sum_ns / expected_sum_ns;
  }
  std::vector<std::string> used;
  used.reserve(fit.terms.size());
  for (const model::LoadFit::Term& term : fit.terms) used.push_back(names[term.column]);
  return used;
}

double FleetBuilder::Profile::NsAtLoad(const PartChange& part, double load_ns) const {
  const auto same =
      absl::c_find_if(parts, [&](auto& one) { return NameOfPart(one) == NameOfPart(part); });
  const auto distance = [&](const SampledParts& sample) {
    return std::abs(expected_ns[sample.step] - load_ns);
  };
  const auto alike =
      absl::c_min_element(samples, [&](auto& a, auto& b) { return distance(a) < distance(b); });
  return same == parts.end() ? 0 : alike->ns[same - parts.begin()];
}

// Sets each sampled step against the step of the most similar load in each of some other processes.
std::optional<SlowCause> FleetBuilder::PartThatGrew(const Profile& odd, const Profiles& profiles) {
  constexpr size_t kMaxOthers = 16;
  std::vector<const Profile*> others;
  for (const size_t position : SpreadOver(profiles.size(), kMaxOthers)) {
    if (!profiles[position].member.odd) others.push_back(&profiles[position]);
  }
  if (others.empty() || odd.parts.empty()) return std::nullopt;
  std::vector<double> own_ns(odd.parts.size()), changes_ns(odd.parts.size());
  for (size_t part = 0; part < odd.parts.size(); ++part) {
    double largest_ns = 0;
    for (const SampledParts& own : odd.samples) {
      std::vector<double> others_ns;
      others_ns.reserve(others.size());
      for (const Profile* other : others)
        others_ns.push_back(other->NsAtLoad(odd.parts[part], odd.expected_ns[own.step]));
      const double change_ns = own.ns[part] - model::Median(std::move(others_ns));
      own_ns[part] += own.ns[part];
      changes_ns[part] += change_ns;
      largest_ns = std::max(largest_ns, change_ns);
    }
    // One stall in the sample must not decide.
    if (largest_ns > changes_ns[part] / 2) changes_ns[part] -= largest_ns;
  }
  const size_t most = absl::c_max_element(changes_ns) - changes_ns.begin();
  if (changes_ns[most] <= 0) return std::nullopt;
  const auto samples = static_cast<double>(odd.samples.size());
  SlowCause cause;
  cause.part = odd.parts[most];
  cause.part.ns = replay::RoundNs(own_ns[most] / samples);
  cause.part.typical_ns = replay::RoundNs((own_ns[most] - changes_ns[most]) / samples);
  cause.kind = cause.part.kind == PartKind::kOperation ? SlowCause::Kind::kSlowKernel
               : cause.part.kind == PartKind::kCall    ? SlowCause::Kind::kCall
                                                       : SlowCause::Kind::kHostCode;
  return cause;
}

// A process is odd if it lies well outside the spread of the others: in the time of its steps, or
// in the share that it loses to long stalls.
void FleetBuilder::MarkOddOnes(Profiles& profiles, bool knows_load) {
  constexpr double kMinSlowdown = 0.05;
  constexpr double kMinStallShare = 0.005;
  constexpr double kMinDeviations = 6;
  std::vector<double> deviations, stall_shares;
  for (const Profile& profile : profiles) {
    deviations.push_back(std::abs(profile.member.ratio - 1));
    stall_shares.push_back(profile.member.stall_share);
  }
  const double slow_above = 1 + std::max(kMinSlowdown, kMinDeviations * model::Median(deviations));
  const double stalls_above =
      std::max(kMinStallShare, kMinDeviations * model::Median(stall_shares));
  for (Profile& profile : profiles) {
    FleetMember& member = profile.member;
    const bool stalls =
        profile.stall && profile.stall->is_stall && member.stall_share > stalls_above;
    if (member.ratio > slow_above || stalls)
      member.odd = {member.name, member.ratio, 0, {}, false, false};
  }
  for (Profile& profile : profiles) {
    std::optional<evidence::OddProcess>& odd = profile.member.odd;
    if (!odd) continue;
    odd->is_in_every_step =
        !profile.stall || (profile.member.ratio - 1) / 2 > profile.member.stall_share;
    odd->steps = odd->is_in_every_step ? profile.member.steps : profile.stall->count;
    odd->knows_load = knows_load;
    odd->cause = odd->is_in_every_step ? PartThatGrew(profile, profiles) : profile.stall->cause;
  }
}

Fleet FleetBuilder::Finish() {
  const auto largest = absl::c_max_element(
      by_kind_, [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
  if (largest == by_kind_.end() || largest->second.size() < 2) return {};
  Profiles& profiles = largest->second;
  Fleet fleet{{}, ExpectTimes(profiles)};
  std::vector<double> ratios;
  for (Profile& profile : profiles) {
    profile.member.ratio = std::max(
        profile.usual_ratio, profile.median_ratio / std::max(1 - profile.member.stall_share, 0.01));
    ratios.push_back(-profile.member.ratio);
  }
  // Negated, so that of two middle processes the faster is the measure.
  const double median = -model::Median(ratios);
  for (Profile& profile : profiles) profile.member.ratio /= median;
  // Of two processes, either may be the odd one.
  if (profiles.size() > 2) MarkOddOnes(profiles, !fleet.arguments.empty());
  for (Profile& profile : profiles) fleet.members.push_back(std::move(profile.member));
  absl::c_stable_sort(fleet.members, [](auto& a, auto& b) { return a.ratio > b.ratio; });
  return fleet;
}

}  // namespace gpuscope::analysis
