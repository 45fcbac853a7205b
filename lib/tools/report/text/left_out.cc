// The section that lists what the settings left out of the traces.
#include "core/base/left_out.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"

namespace gpuscope::report {

std::string LeftOutText(const analysis::Summary& summary) {
  std::string text;
  for (const auto& [name, processes] : summary.LeftOutDetails()) {
    const size_t all = summary.processes.size();
    const std::string share = processes.size() == all
                                  ? ""
                                  : absl::StrCat(" (", processes.size(), " of ", all, " traces)");
    text += Wrapped(absl::StrCat("  ", name, share, ": ", base::ExplainLeftOut(name)), 4);
  }
  return text.empty() ? "" : SectionHeading("LEFT OUT by the settings", Tone::kWarning) + text;
}

}  // namespace gpuscope::report
