#include "report/json_parts.h"
#include "report/sections.h"
#include "report/text_parts.h"

namespace gpuscope::report {

std::string RanksText(const analysis::Summary& /*summary*/) { return ""; }

Json RanksJson(const analysis::RankSummary& /*summary*/) { return Json::object(); }

}  // namespace gpuscope::report
