// JSON for the use of CUDA graphs.
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"

namespace gpuscope::report {
namespace {

using analysis::GraphUse;

Json DescribeGraphs(const GraphUse& use) {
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

Json GraphsJson(const analysis::GraphSummary& graphs) {
  return {{"graphs", List(graphs.uses, DescribeGraphs)}};
}

}  // namespace gpuscope::report
