// JSON for ranks and collectives.
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"

namespace gpuscope::report {
namespace {

using analysis::CollectiveTotal;
using analysis::RankSummary;
using analysis::RankUse;

Json Identity(const RankUse& use) {
  return {{"process", use.gpu.first}, {"device", use.gpu.second}, {"rank", OrNull(use.rank)}};
}

Json DescribeRank(const RankUse& use) {
  Json json = Identity(use);
  json.update({{"busy_ns", use.busy_ns},
               {"communication_ns", use.communication_ns},
               {"hidden_ns", use.hidden_ns()},
               {"exposed_ns", use.exposed_ns},
               {"compared", use.meetings},
               {"times_last", use.times_last},
               {"waiting_ns", use.meetings == 0 ? Json() : Json(use.waited_ns)}});
  return json;
}

Json DescribeCollective(const CollectiveTotal& total) {
  return {{"name", Text(total.name)},
          {"communicator", TextOrNull(total.communicator)},
          {"count", total.count},
          {"total_ns", total.total_ns},
          {"max_ns", total.max_ns},
          {"bytes", total.sized == 0 ? Json() : Json(total.bytes)},
          {"size_unknown", total.count - total.sized}};
}

Json DescribeStraggler(const RankSummary& ranks) {
  if (!ranks.straggler) return {};
  Json json = Identity(ranks.uses[ranks.straggler->use]);
  json["cost_ns"] = ranks.straggler->cost_ns;
  json["late_in"] = ranks.straggler->in_collectives ? "collectives" : "steps";
  return json;
}

}  // namespace

Json RanksJson(const RankSummary& ranks) {
  return {{"world_size", ranks.world_size == 0 ? Json() : Json(ranks.world_size)},
          {"ranks", List(ranks.uses, DescribeRank)},
          {"collectives", List(ranks.collectives, DescribeCollective)},
          {"straggler", DescribeStraggler(ranks)}};
}

}  // namespace gpuscope::report
