#include "tools/cli/missing_line_notes.h"

#include <set>

namespace gpuscope::cli {

std::vector<std::string> MissingLineNotes(const analysis::Summary& summary,
                                          const symbols::Symbolizer& symbolizer) {
  constexpr size_t kMaxNotes = 4;
  std::vector<std::string> notes;
  std::set<std::string> modules;
  const auto explain = [&](const auto& rows) {
    for (const auto& row : rows) {
      if (row.stack.empty() || !row.stack[0].file.empty() || notes.size() == kMaxNotes) continue;
      if (!modules.insert(row.stack[0].module).second) continue;
      if (std::string note = symbolizer.WhyNoLines(row.stack[0].module); !note.empty())
        notes.push_back(std::move(note));
    }
  };
  for (const analysis::SnapshotSummary& snapshot : summary.snapshots) {
    if (snapshot.slow_run) explain(snapshot.slow_run->parts);
    if (snapshot.hang) explain(snapshot.hang->threads);
  }
  explain(summary.findings);
  explain(summary.memory.by_stack);
  return notes;
}

}  // namespace gpuscope::cli
