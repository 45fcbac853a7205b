// JSON for what the settings left out.
#include "core/base/left_out.h"
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"

namespace gpuscope::report {

Json LeftOutJson(const analysis::Summary& summary) {
  return List(summary.LeftOutDetails(), [](const auto& row) {
    return Json{{"what", Text(row.first)},
                {"message", Text(base::ExplainLeftOut(row.first))},
                {"processes", row.second}};
  });
}

}  // namespace gpuscope::report
