#include "tools/diff/chosen_steps.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "tools/analysis/serving/load.h"

namespace gpuscope::diff {
namespace {

// Small whole numbers and texts must be equal. Other numbers need only be within 5%.
std::string ClassOfStep(const model::Trace& trace, const analysis::StepArgument* argument,
                        uint32_t step) {
  constexpr double kMaxExact = 64;
  if (argument == nullptr) return "";
  const double value = argument->numbers[step];
  if (!std::isfinite(value) || (value == std::floor(value) && std::abs(value) <= kMaxExact))
    return "=" + analysis::StepValue(trace, *argument, step);
  return absl::StrCat(value < 0 ? "-" : "+",
                      std::lround(std::log(std::abs(value)) / std::log(1.05)));
}

// The step at the percentile, and a few on either side of it.
std::vector<uint32_t> UnitsAtPercentile(const std::vector<double>& times_ns, double percentile) {
  std::vector<uint32_t> units(times_ns.size());
  absl::c_iota(units, 0);
  absl::c_stable_sort(units, [&](uint32_t a, uint32_t b) { return times_ns[a] < times_ns[b]; });
  const auto count = static_cast<ptrdiff_t>(units.size());
  const ptrdiff_t at = std::clamp<ptrdiff_t>(
      std::lround(std::ceil(static_cast<double>(count) * percentile / 100)) - 1, 0, count - 1);
  const ptrdiff_t reach = std::min(at, count - 1 - at) / 4;
  return {units.begin() + at - reach, units.begin() + at + reach + 1};
}

}  // namespace

ChosenSteps ChooseSteps(const analysis::AnalysisContext& context, const StepChoice& choice,
                        format::StringTable& strings) {
  constexpr size_t kMaxClassesWithParts = 64;
  const Units units = StepsAsUnits(context.trace, context.steps);
  if (units.times.empty()) return {};
  const analysis::StepLoads loads(context.trace, context.steps, choice.by.value_or(""));
  const analysis::StepArgument* const by = choice.by ? loads.Find(*choice.by) : nullptr;
  ChosenSteps chosen;
  chosen.times_ns = units.series.times_ns;
  for (const analysis::StepArgument& argument : loads.arguments)
    chosen.arguments.push_back(argument.name);
  std::map<std::string, std::vector<uint32_t>> units_by_class;
  for (uint32_t unit = 0; unit < loads.steady.size(); ++unit) {
    const uint32_t step = loads.steady[unit];
    units_by_class[chosen.classes.emplace_back(ClassOfStep(context.trace, by, step))].push_back(
        unit);
    if (by != nullptr && std::isfinite(by->numbers[step]))
      chosen.value_of_class[chosen.classes.back()] = by->numbers[step];
    for (const analysis::LoadSummary::Term& term : loads.fit.terms) {
      ChosenSteps::Load& load = chosen.loads[term.argument];
      load.ns_per_unit = term.ns_per_unit;
      load.values.push_back(LoadOf(*loads.Find(term.argument), step));
    }
  }
  if (choice.percentile) {
    chosen.parts_at_percentile = std::move(PartsOfSubsets(
        context, units, {UnitsAtPercentile(chosen.times_ns, *choice.percentile)}, strings)[0]);
    return chosen;
  }
  std::vector<std::vector<uint32_t>> commonest;
  commonest.reserve(units_by_class.size());
  for (auto& [name, members] : units_by_class) commonest.push_back(std::move(members));
  absl::c_stable_sort(commonest, [](auto& a, auto& b) { return a.size() > b.size(); });
  commonest.resize(std::min(commonest.size(), kMaxClassesWithParts));
  std::vector<std::vector<Part>> parts = PartsOfSubsets(context, units, commonest, strings);
  for (size_t i = 0; i < parts.size(); ++i)
    chosen.parts_by_class[chosen.classes[commonest[i][0]]] = std::move(parts[i]);
  return chosen;
}

}  // namespace gpuscope::diff
