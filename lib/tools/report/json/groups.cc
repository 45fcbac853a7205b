// JSON for --by.
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"

namespace gpuscope::report {
namespace {

Json GroupJson(const analysis::Group& group) {
  return {{"value", Text(group.value)},
          {"total_ns", group.total_ns()},
          {"own_ns", group.own_ns},
          {"share_ns", group.share_ns},
          {"shared_ns", group.shared_ns}};
}

}  // namespace

Json GroupsJson(const analysis::Summary& summary) {
  if (!summary.grouping) return {};
  const analysis::Grouping& grouping = *summary.grouping;
  return {{"argument", Text(grouping.argument)},
          {"gpu_ns", grouping.gpu_ns()},
          {"own_ns", grouping.own_ns},
          {"shared_ns", grouping.shared_ns},
          {"unassigned_ns", grouping.unassigned_ns},
          {"groups", List(grouping.groups, GroupJson)}};
}

}  // namespace gpuscope::report
