#include "report/json_parts.h"
#include "report/sections.h"
#include "report/text_parts.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;

Json DescribeGraphs(const analysis::GraphUse& use) {
  return {{"process", use.process},
          {"scope", Text(use.scope)},
          {"captures", use.captures},
          {"instantiations", use.instantiations},
          {"updates", use.updates},
          {"replays", use.replays},
          {"destructions", use.destructions},
          {"live_executables", use.live_executables},
          {"peak_executables", use.peak_executables},
          {"building_ns", use.building_ns}};
}

}  // namespace

std::string GraphsText(const analysis::Summary& summary) {
  return Table(
      {"Graphs", "captures", "built", "updates", "replays", "destroyed", "most live", "building"},
      summary.graphs.uses, kMostRows, [&](const analysis::GraphUse& row) {
        return Cells{Label(summary, row.process) + (row.scope.empty() ? "(no scope)" : row.scope),
                     StrCat(row.captures),
                     StrCat(row.instantiations),
                     StrCat(row.updates),
                     StrCat(row.replays),
                     StrCat(row.destructions),
                     StrCat(row.peak_executables),
                     row.building_ns == 0 ? "-" : base::FormatDuration(row.building_ns)};
      });
}

Json GraphsJson(const analysis::GraphSummary& graphs) {
  return {{"graphs", List(graphs.uses, DescribeGraphs)}};
}

}  // namespace gpuscope::report
