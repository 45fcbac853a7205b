// How much GPU time has no scope, and why.
#include "tools/report/attribution_wording.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"

namespace gpuscope::report {

std::string AttributionText(const analysis::Summary& summary) {
  const analysis::AttributionSummary& attribution = summary.attribution;
  const model::GpuWork total = attribution.Unattributed();
  if (total.operations == 0) return "";
  std::string text = SectionHeading(absl::StrCat(
      "Unattributed GPU time: ", base::FormatDuration(total.ns), " of ",
      base::FormatDuration(attribution.all.ns), " (", Percent(total.ns, attribution.all.ns), ")"));
  for (const UnattributedRow& row : UnattributedRows(attribution)) {
    text += Wrapped(absl::StrCat("  ", base::FormatDuration(row.work.ns), " ", row.message), 4);
  }
  return text;
}

}  // namespace gpuscope::report
