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
          {"shared_ns", group.shared_ns},
          {"count", group.steps.count},
          {"p50_ns", OrNull(group.steps.p50_ns)},
          {"p99_ns", OrNull(group.steps.p99_ns)}};
}

Json LoadRangeJson(const analysis::LoadRange& range) {
  return {{"min", range.least},
          {"max", range.most},
          {"count", range.count},
          {"p50_ns", OrNull(range.p50_ns)},
          {"p99_ns", OrNull(range.p99_ns)}};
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
          {"groups", List(grouping.groups, GroupJson)},
          {"ranges", List(grouping.ranges, LoadRangeJson)}};
}

}  // namespace gpuscope::report
