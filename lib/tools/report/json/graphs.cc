// JSON for the use of CUDA graphs.
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"

namespace gpuscope::report {
namespace {

using analysis::GraphStats;

Json DescribeGraphs(const GraphStats& stats) {
  return {{"process", stats.process},
          {"scope", Text(stats.scope)},
          {"captures", stats.captures},
          {"instantiations", stats.instantiations},
          {"updates", stats.updates},
          {"replays", stats.replays},
          {"destructions", stats.destructions},
          {"live_executables", stats.live_executables},
          {"peak_executables", stats.peak_executables},
          {"building_ns", stats.building_ns}};
}

}  // namespace

Json GraphsJson(const analysis::GraphSummary& graphs) {
  return {{"graphs", List(graphs.by_scope, DescribeGraphs)}};
}

}  // namespace gpuscope::report
