// JSON for the findings.
#include "tools/report/finding_wording.h"
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"

namespace gpuscope::report {
namespace {

using analysis::Finding;

}  // namespace

Json FindingsJson(const std::vector<Finding>& findings) {
  return List(findings, [](const Finding& finding) {
    const FindingWording wording = DescribeFinding(finding);
    return Json{{"id", finding.id},
                {"kind", Text(analysis::FindingKindName(finding.kind))},
                {"scope", Text(finding.scope)},
                {"count", finding.count},
                {"gain_ns", OrNull(finding.gain_ns)},
                {"message", Text(wording.message)},
                {"advice", Text(wording.advice)},
                {"stack", StackJson(finding.stack)},
                {"process", finding.process},
                {"other_processes", finding.other_processes}};
  });
}

}  // namespace gpuscope::report
