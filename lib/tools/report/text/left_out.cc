#include "tools/report/text/left_out.h"

#include <map>
#include <set>

#include "core/base/left_out.h"
#include "tools/report/json/parts.h"
#include "tools/report/text/parts.h"

namespace gpuscope::report {
namespace {

// The traces that lack each thing.
std::map<std::string, std::set<size_t>> Gather(const analysis::Summary& summary) {
  std::map<std::string, std::set<size_t>> lacking;
  for (size_t process = 0; process < summary.processes.size(); ++process) {
    for (const std::string& name : summary.processes[process].state.cupti().left_out()) {
      lacking[name].insert(process);
    }
  }
  return lacking;
}

}  // namespace

std::string LeftOutText(const analysis::Summary& summary) {
  std::string text;
  for (const auto& [name, processes] : Gather(summary)) {
    const size_t all = summary.processes.size();
    const std::string share = processes.size() == all
                                  ? ""
                                  : absl::StrCat(" (", processes.size(), " of ", all, " traces)");
    text += Wrapped(absl::StrCat("  ", name, share, ": ", base::ExplainLeftOut(name)), 4);
  }
  return text.empty() ? "" : SectionHeading("LEFT OUT by the settings", Tone::kWarning) + text;
}

Json LeftOutJson(const analysis::Summary& summary) {
  return List(Gather(summary), [](const auto& row) {
    return Json{{"what", Text(row.first)},
                {"message", Text(base::ExplainLeftOut(row.first))},
                {"processes", row.second}};
  });
}

}  // namespace gpuscope::report
