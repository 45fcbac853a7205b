// The JSON form of `gpuscope whatif`.
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"
#include "tools/report/whatif_report.h"

namespace gpuscope::report {

std::string WhatIfJson(const analysis::Summary& summary, const analysis::WhatIf& whatif) {
  constexpr int kWhatIfSchema = 1;
  const replay::Estimate& gain = whatif.prediction.total;
  Json json = {{"schema", kWhatIfSchema}, {"complete", summary.losses.empty()}};
  json.update(StepTimesJson(whatif.prediction));
  json.update(Json{{"gain_ns", gain.ns},
                   {"gain_low_ns", gain.low_ns},
                   {"gain_high_ns", gain.high_ns},
                   {"file", Text(summary.processes[whatif.process].file)},
                   {"ranks", whatif.ranks},
                   {"assumptions", List(Assumptions(summary, whatif), Text)}});
  json["critical_path"] = List(whatif.critical_path, [](const analysis::CriticalPart& part) {
    return Json{{"kind", Text(PartKindName(part.kind))},
                {"name", TextOrNull(part.name)},
                {"scope", Text(part.scope)},
                {"ns", part.ns},
                {"share", part.share}};
  });
  return Serialize(json);
}

}  // namespace gpuscope::report
