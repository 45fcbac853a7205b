// JSON for the GPU time that has no scope.
#include "absl/strings/str_cat.h"
#include "tools/report/attribution_wording.h"
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"

namespace gpuscope::report {
namespace {

Json DescribeUnattributed(const UnattributedRow& row) {
  return {{"reason", Text(row.reason)},
          {"gpu_ns", row.work.ns},
          {"operations", row.work.operations},
          {"kernels", row.work.kernels},
          {"message", Text(absl::StrCat("This work ", row.message))}};
}

}  // namespace

Json AttributionJson(const analysis::AttributionSummary& attribution) {
  return {{"gpu_ns", attribution.all.ns},
          {"unattributed_ns", attribution.Unattributed().ns},
          {"unattributed", List(UnattributedRows(attribution), DescribeUnattributed)},
          {"crossed_ns", attribution.crossed.ns},
          {"autograd_ns", attribution.for_backward.ns},
          {"other_thread_ns", attribution.for_range.ns},
          {"notes", List(AttributionNotes(attribution), Text)}};
}

}  // namespace gpuscope::report
