#include "report/json_parts.h"
#include "report/sections.h"
#include "report/text_parts.h"

namespace gpuscope::report {

std::string GraphsText(const analysis::Summary& /*summary*/) { return ""; }

Json GraphsJson(const analysis::GraphSummary& /*summary*/) { return Json::object(); }

}  // namespace gpuscope::report
