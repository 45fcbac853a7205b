#include "tools/diff/warnings.h"

#include <cstdlib>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/loss.h"
#include "core/base/text.h"

namespace gpuscope::diff {
namespace {

using absl::StrCat;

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

// An argument that has one value throughout a run describes the run, as a fixed batch size does.
void WarnOfFixedArguments(const UnitSeries& before, const UnitSeries& after,
                          std::vector<std::string>& warnings) {
  const auto is_fixed = [](const std::vector<uint64_t>& values) {
    return values.size() > 1 &&
           absl::c_adjacent_find(values, std::not_equal_to<>()) == values.end();
  };
  for (const auto& [name, values] : before.arguments) {
    const auto other = after.arguments.find(name);
    if (other != after.arguments.end() && is_fixed(values) && is_fixed(other->second) &&
        values[0] != other->second[0]) {
      warnings.push_back(StrCat("The steps' argument ", name, " has one value before and another ",
                                "after, so the sides may not do the same work."));
    }
  }
}

// Warns of time that is in no unit, if it changed by over a tenth of the time that is.
void WarnOfTimeLeftOut(const Side& before, const Side& after, const Pairing& pairing,
                       std::vector<std::string>& warnings) {
  const auto means_ns = [&](double UnitSeries::*member) {
    const auto value_of = [&](const UnitSeries& series) { return series.*member; };
    return std::pair(RoundedNs(before.Mean(pairing.before.basis, value_of)),
                     RoundedNs(after.Mean(pairing.after.basis, value_of)));
  };
  for (const auto& [what, member] : {std::pair("Time with no work", &UnitSeries::waiting_ns),
                                     std::pair("Warm-up", &UnitSeries::warm_up_ns)}) {
    const auto [before_ns, after_ns] = means_ns(member);
    if (std::abs(after_ns - before_ns) <= means_ns(&UnitSeries::wall_ns).first / 10) continue;
    warnings.push_back(StrCat(what, " is left out. It took ", base::FormatDuration(before_ns),
                              " before and ", base::FormatDuration(after_ns), " after."));
  }
}

void WarnOfWholeRuns(const Pairing& pairing, std::vector<std::string>& warnings) {
  warnings.push_back(StrCat(pairing.steps_differ ? "The steps of the two sides are not the same"
                                                 : "Steps were not found on both sides",
                            ", so whole runs are compared. ",
                            pairing.whole_runs == WorkMatch::kEqual
                                ? "They launch the kernels that they share equally often."
                                : "That means something only if they did the same work."));
}

}  // namespace

void AddWarnings(const Side& before, const Side& after, const Pairing& pairing,
                 Comparison& comparison) {
  constexpr char kNoInterval[] =
      "One sample on each side gives no interval; record more steps or more runs.";
  std::vector<std::string>& warnings = comparison.warnings;
  if (!comparison.reason.empty()) warnings.insert(warnings.begin(), comparison.reason);
  if (pairing.basis == Basis::kSteps) {
    WarnIfDifferent("steps", before.StepNames(pairing.basis), after.StepNames(pairing.basis),
                    warnings);
    WarnOfFixedArguments(*before.Series(pairing.basis)[0], *after.Series(pairing.basis)[0],
                         warnings);
  }
  if (pairing.basis == Basis::kWholeRun) WarnOfWholeRuns(pairing, warnings);
  WarnOfTimeLeftOut(before, after, pairing, warnings);
  if (!comparison.ratio.spread && !comparison.is_undecidable) warnings.emplace_back(kNoInterval);
  if (comparison.verdict == Verdict::kInconclusive && comparison.reason.empty()) {
    comparison.reason = comparison.ratio.spread
                            ? "The times vary too much to tell; record more steps or more runs."
                            : kNoInterval;
  }
  for (const auto& [topic, values] : before.conditions()) {
    if (const auto other = after.conditions().find(topic); other != after.conditions().end()) {
      WarnIfDifferent(topic, values, other->second, warnings);
    }
  }
  AddLosses(before, "before", comparison);
  AddLosses(after, "after", comparison);
}

}  // namespace gpuscope::diff
