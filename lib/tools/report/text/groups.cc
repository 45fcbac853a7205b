// The tables for --by: the time of the steps, and GPU time, for each value of a scope argument.
#include "absl/algorithm/container.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"

namespace gpuscope::report {
namespace {

using base::FormatDuration;

std::string DurationOrDashIfZero(int64_t ns) { return ns == 0 ? "-" : FormatDuration(ns); }

std::string StepsByLoad(const analysis::Grouping& grouping, const std::string& name) {
  // Values that are no load have a table too if they are few, as the names of modes are.
  if (grouping.ranges.empty() && grouping.groups.size() <= kMaxRows &&
      absl::c_any_of(grouping.groups, [](auto& group) { return group.steps.count > 1; })) {
    return Table({"Steps by " + name, "count", "p50", "p99"}, grouping.groups, kMaxRows,
                 [](const analysis::Group& row) {
                   return Cells{row.value, absl::StrCat(row.steps.count),
                                TimeOrDash(row.steps.p50_ns), TimeOrDash(row.steps.p99_ns)};
                 });
  }
  return Table({"Steps by " + name, "count", "p50", "p99"}, grouping.ranges, SIZE_MAX,
               [](const analysis::LoadRange& row) {
                 return Cells{
                     analysis::NumberText(row.least) +
                         (row.most > row.least ? " to " + analysis::NumberText(row.most) : ""),
                     absl::StrCat(row.count), TimeOrDash(row.p50_ns), TimeOrDash(row.p99_ns)};
               });
}

}  // namespace

std::string GroupsText(const analysis::Summary& summary) {
  if (!summary.grouping) return "";
  const analysis::Grouping& grouping = *summary.grouping;
  constexpr size_t kMaxGroups = 30;
  constexpr size_t kMaxGroupsOfLoad = 8;
  const std::string name = Shortened(base::TerminalSafe(grouping.argument), 30);
  const int64_t all_ns = grouping.gpu_ns();
  std::vector<analysis::Group> costliest = grouping.groups;
  absl::c_stable_sort(costliest, [](auto& a, auto& b) { return a.total_ns() > b.total_ns(); });
  const std::string table =
      Table({"GPU time by " + name, "total", "% time", "exclusive", "apportioned", "shared work"},
            costliest, grouping.ranges.empty() ? kMaxGroups : kMaxGroupsOfLoad,
            [&](const analysis::Group& row) {
              return Cells{row.value,
                           FormatDuration(row.total_ns()),
                           Percent(row.total_ns(), all_ns),
                           DurationOrDashIfZero(row.own_ns),
                           DurationOrDashIfZero(row.share_ns),
                           DurationOrDashIfZero(row.shared_ns)};
            });
  std::string text = StepsByLoad(grouping, name) + (table.empty() ? "\n" : table);
  text += Wrapped(absl::StrCat("  Of ", FormatDuration(all_ns), " of GPU time, ",
                               FormatDuration(grouping.own_ns), " was for a single ", name, ", ",
                               FormatDuration(grouping.shared_ns), " was shared by several, and ",
                               FormatDuration(grouping.unassigned_ns), " was for none."),
                  4);
  if (grouping.shared_ns > 0) {
    text += Wrapped(
        "  Shared work is apportioned evenly, which is an estimate. Total is exclusive plus "
        "apportioned.",
        4);
  }
  return text;
}

}  // namespace gpuscope::report
