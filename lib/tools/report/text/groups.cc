#include "core/base/tally.h"
#include "tools/report/json/parts.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"

namespace gpuscope::report {
namespace {

using base::FormatDuration;

int64_t AllNs(const analysis::Grouping& grouping) {
  int64_t ns = grouping.own_ns;
  base::Accumulate(ns, grouping.shared_ns);
  base::Accumulate(ns, grouping.unassigned_ns);
  return ns;
}

std::string DashForNone(int64_t ns) { return ns == 0 ? "-" : FormatDuration(ns); }

Json GroupJson(const analysis::Group& group) {
  return {{"value", Text(group.value)},
          {"total_ns", group.total_ns()},
          {"own_ns", group.own_ns},
          {"share_ns", group.share_ns},
          {"shared_ns", group.shared_ns}};
}

}  // namespace

std::string GroupsText(const analysis::Summary& summary) {
  if (!summary.grouping) return "";
  const analysis::Grouping& grouping = *summary.grouping;
  constexpr size_t kMostGroups = 30;
  const std::string name = Shortened(base::TerminalSafe(grouping.argument), 30);
  const int64_t all_ns = AllNs(grouping);
  const std::string table =
      Table({"GPU time by " + name, "total", "of all", "own", "share", "of shared"},
            grouping.groups, kMostGroups, [&](const analysis::Group& row) {
              return Cells{row.value,
                           FormatDuration(row.total_ns()),
                           Percent(row.total_ns(), all_ns),
                           DashForNone(row.own_ns),
                           DashForNone(row.share_ns),
                           DashForNone(row.shared_ns)};
            });
  std::string text = table.empty() ? "\n" : table;
  text += Wrapped(
      absl::StrCat("  All GPU time, ", FormatDuration(all_ns), ": ",
                   FormatDuration(grouping.own_ns), " own, ", FormatDuration(grouping.shared_ns),
                   " shared, ", FormatDuration(grouping.unassigned_ns), " with no ", name, "."),
      4);
  if (grouping.shared_ns > 0) {
    text +=
        "  A share is an even split of shared work, not a measurement; total is own plus share.\n";
  }
  return text;
}

Json GroupsJson(const analysis::Summary& summary) {
  if (!summary.grouping) return {};
  const analysis::Grouping& grouping = *summary.grouping;
  return {{"argument", Text(grouping.argument)},
          {"gpu_ns", AllNs(grouping)},
          {"own_ns", grouping.own_ns},
          {"shared_ns", grouping.shared_ns},
          {"unassigned_ns", grouping.unassigned_ns},
          {"groups", List(grouping.groups, GroupJson)}};
}

}  // namespace gpuscope::report
