#include "tools/report/text/report.h"

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/base/loss.h"
#include "core/base/text.h"
#include "core/model/names.h"
#include "tools/report/attribution_wording.h"
#include "tools/report/kernel_names.h"
#include "tools/report/plural.h"
#include "tools/report/serving_wording.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;
using analysis::NamedTotal;
using analysis::Summary;
using base::FormatBytes;
using base::FormatDuration;

std::string Mean(const NamedTotal& total) {
  return FormatDuration(total.total_ns / static_cast<int64_t>(total.count));
}

// Short names for the kernels that the table has room for.
absl::flat_hash_map<std::string, std::string> ShortNames(const std::vector<NamedTotal>& kernels) {
  constexpr size_t kFigureColumns = 46;
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(kernels.size(), kMaxRows); ++i) names.push_back(kernels[i].name);
  return ShortKernelNames(names, std::max(TableColumns(), size_t{80}) - kFigureColumns);
}

std::string Heading(const Summary& summary) {
  // Any more would push the findings off the screen.
  constexpr size_t kMaxProcesses = 4;
  std::string text;
  for (uint32_t i = 0; i < std::min(summary.processes.size(), kMaxProcesses); ++i) {
    const pb::State& state = summary.processes[i].state;
    text += Wrapped(
        StrCat(TraceLabel(summary, i), model::ProcessName(state.process()), ", ",
               FormatDuration(state.until_ns() - state.start_ns()),
               state.imported_from().empty() ? "" : ", recorded by ", state.imported_from()),
        4);
    const pb::Cupti& cupti = state.cupti();
    if (!cupti.problem().empty()) {
      text +=
          Painted(Tone::kWarning, Wrapped(StrCat("  GPU work is missing: ", cupti.problem()), 4));
    } else if (cupti.soname().empty() && state.imported_from().empty()) {
      text += "  CUDA had not started, so there is no GPU work.\n";
    }
    if (cupti.excess_bytes() > 0) {
      absl::StrAppend(&text, "  CUPTI held up to ", FormatBytes(cupti.excess_bytes()),
                      " beyond GPUSCOPE_MEMORY.\n");
    }
    // A fleet has a table of its own.
    if (i > 0 && summary.fleet.members.size() > kMaxProcesses) continue;
    text += StepsText(summary.processes[i].steps);
    if (const std::string load = LoadText(summary.processes[i].load); !load.empty())
      text += Wrapped("  " + load, 4);
  }
  return text + MoreRowsNote(summary.processes.size(), kMaxProcesses);
}

// Which files have the loss. With only one trace, that goes without saying.
std::string FilesWithLoss(const Summary& summary, const std::string& reason) {
  constexpr size_t kMaxFiles = 4;
  const auto found = summary.files_by_loss.find(reason);
  if (found == summary.files_by_loss.end() || summary.processes.size() == 1) return "";
  const std::vector<std::string>& files = found->second;
  const size_t shown = std::min(files.size(), kMaxFiles);
  return Wrapped(
      StrCat("    in ",
             absl::StrJoin(files.begin(), files.begin() + static_cast<ptrdiff_t>(shown), ", "),
             shown < files.size() ? StrCat(" and ", files.size() - shown, " more") : ""),
      6);
}

std::string Losses(const Summary& summary) {
  if (summary.losses.empty()) return "";
  std::string text =
      SectionHeading("INCOMPLETE: the figures below leave out what was lost", Tone::kBad);
  for (const auto& [reason, count] : summary.losses) {
    text += Wrapped(StrCat("  ", reason, " (", count, "): ", base::ExplainLoss(reason)), 4);
    text += FilesWithLoss(summary, reason);
    if (reason != base::LossName(base::Loss::kUnreadableFile)) continue;
    for (const auto& [file, error] :
         absl::MakeConstSpan(summary.unreadable_files).subspan(0, kMaxRows)) {
      text += Wrapped(StrCat("    ", file, ": ", error), 6);
    }
    text += MoreRowsNote(summary.unreadable_files.size(), kMaxRows);
  }
  return text;
}

std::string Unfinished(const Summary& summary) {
  // A snapshot normally ends with work in flight, and the section on a hang has its own list.
  if (absl::c_all_of(summary.processes, [](const auto& row) { return row.state.has_snapshot(); }))
    return "";
  const analysis::Totals& totals = summary.totals;
  const auto names = ShortNames(totals.unfinished);
  return Table({"Unfinished at exit", "count"}, totals.unfinished, kMaxRows,
               [&](const NamedTotal& row) {
                 return Cells{names.at(row.name), StrCat(row.count)};
               });
}

// The 30 costliest scopes, in tree order. A scope's cost is the larger of its host and GPU time. It
// ranks at least as high as any scope inside it, and the earlier row wins a tie, so a scope is
// never shown without its parents. Operators inside other operators are left out.
std::vector<analysis::ScopeTotal> CostliestScopes(const std::vector<analysis::ScopeTotal>& scopes) {
  constexpr size_t kMaxScopeRows = 30;
  std::vector<std::pair<int64_t, size_t>> ranking;  // negated time, and row
  std::vector<size_t> around;                       // positions in `ranking`, by depth
  for (size_t row = 0; row < scopes.size(); ++row) {
    const analysis::ScopeTotal& scope = scopes[row];
    if (scope.depth > around.size()) continue;
    around.resize(scope.depth);
    if (scope.is_operator && scope.depth > 0 && scopes[ranking[around.back()].second].is_operator)
      continue;
    const int64_t negated_ns = -std::max(scope.host_ns, scope.gpu_ns);
    for (const size_t outer : around)
      ranking[outer].first = std::min(ranking[outer].first, negated_ns);
    around.push_back(ranking.size());
    ranking.emplace_back(negated_ns, row);
  }
  absl::c_sort(ranking);
  ranking.resize(std::min(ranking.size(), kMaxScopeRows));
  absl::c_sort(ranking, [](auto a, auto b) { return a.second < b.second; });
  std::vector<analysis::ScopeTotal> rows;
  rows.reserve(ranking.size());
  for (const auto& [negated_ns, row] : ranking) rows.push_back(scopes[row]);
  return rows;
}

// On a narrow terminal, drops the two p99 columns to leave room for the names.
Cells FitScopeRow(Cells cells) {
  if (TableColumns() >= kReportColumns) return cells;
  for (const int column : {7, 4}) cells.erase(cells.begin() + column);
  return cells;
}

std::string Scopes(const Summary& summary) {
  const std::vector<analysis::ScopeTotal> rows = CostliestScopes(summary.scopes);
  return Table(
             FitScopeRow({"Scopes", "count", "host", "host p50", "host p99", "GPU", "GPU p50",
                          "GPU p99", "kernels"}),
             rows, SIZE_MAX,
             [](const analysis::ScopeTotal& row) {
               const std::string name =
                   StrCat(std::string(2 * row.depth, ' '), row.name, row.is_range ? " (range)" : "",
                          row.open > 0 ? " (open)" : "");
               return FitScopeRow(
                   {name,
                    row.replays == 0 ? StrCat(row.count) : StrCat(row.count, "+", row.replays, "r"),
                    row.count == 0 ? "-" : FormatDuration(row.host_ns), TimeOrDash(row.host_p50_ns),
                    TimeOrDash(row.host_p99_ns),
                    row.gpu_p50_ns || row.gpu_ns > 0 ? FormatDuration(row.gpu_ns) : "-",
                    TimeOrDash(row.gpu_p50_ns), TimeOrDash(row.gpu_p99_ns), StrCat(row.kernels)});
             }) +
         MoreRowsNote(summary.scopes.size(), rows.size());
}

std::string Kernels(const analysis::Totals& totals) {
  const auto names = ShortNames(totals.kernels);
  return Table({"Kernels", "count", "total", "% time", "mean", "max"}, totals.kernels, kMaxRows,
               [&](const NamedTotal& row) {
                 return Cells{names.at(row.name),
                              StrCat(row.count),
                              FormatDuration(row.total_ns),
                              Percent(row.total_ns, totals.kernel_sum_ns),
                              Mean(row),
                              FormatDuration(row.max_ns)};
               });
}

std::string Times(const std::string& title, const std::vector<NamedTotal>& rows) {
  return Table({title, "count", "total", "mean", "max"}, rows, kMaxRows, [](const NamedTotal& row) {
    return Cells{row.name, StrCat(row.count), FormatDuration(row.total_ns), Mean(row),
                 FormatDuration(row.max_ns)};
  });
}

std::string Copies(const analysis::Totals& totals) {
  return Table({"Copies and memsets", "count", "bytes", "total", "GB/s"}, totals.copies, kMaxRows,
               [](const NamedTotal& row) {
                 const double bytes_per_ns =
                     static_cast<double>(row.bytes) / static_cast<double>(row.total_ns);
                 return Cells{row.name, StrCat(row.count), FormatBytes(row.bytes),
                              FormatDuration(row.total_ns),
                              row.total_ns == 0 ? "-" : absl::StrFormat("%.2f", bytes_per_ns)};
               });
}

std::string Notes(const Summary& summary, const std::vector<std::string>& others) {
  std::string text;
  if (absl::c_any_of(summary.scopes, [](const auto& row) { return row.replays > 0; })) {
    text = Wrapped(
        "  A scope's count of 4+30r means 4 runs on the host and 30 graph replays of its work.", 4);
  }
  for (const std::string& line : NoteLines(summary, others)) text += Wrapped("  " + line, 4);
  return text.empty() ? "" : SectionHeading("Notes") + text;
}

}  // namespace

std::vector<std::string> NoteLines(const Summary& summary, const std::vector<std::string>& others) {
  std::vector<std::string> lines;
  const auto note = [&](bool applies, const std::string& line) {
    if (applies) lines.push_back(line);
  };
  const auto any_process = [&](auto test) {
    return std::any_of(summary.processes.begin(), summary.processes.end(), test);
  };
  const analysis::Counts& counts = summary.totals.counts;
  note(counts.without_launch > 0,
       StrCat(counts.without_launch,
              " GPU operations have no launch call in the trace, so their scope may be unknown."));
  for (const std::string& line : AttributionNotes(summary.attribution)) note(true, line);
  note(any_process([](const auto& process) { return process.merged_snapshots > 0; }),
       "Snapshots of one process that overlap are read as one trace, with each event once.");
  note(counts.clock_skew > 0, StrCat(counts.clock_skew,
                                     " GPU operations seem to start before their launch call: "
                                     "clock skew. Their times are as recorded."));
  note(any_process([](const auto& process) { return process.unmatched_frees > 0; }),
       "Memory allocated before the capture began is not counted.");
  note(any_process([](const auto& process) {
         return process.state.imported_from().empty() && process.state.cupti().version() != 0 &&
                !process.state.cupti().all_api_calls();
       }),
       "Polls and cheap getters were left out; GPUSCOPE_API_CALLS=all records them.");
  note(any_process([](const auto& process) { return process.state.cupti().stays_attached(); }),
       "This CUPTI cannot be paused safely: after Stop it goes on tracing, and the records are "
       "discarded.");
  const auto lacks_python = absl::c_find_if(summary.processes, [](const auto& process) {
    return !process.state.python().problem().empty();
  });
  if (lacks_python != summary.processes.end()) {
    const pb::Python& python = lacks_python->state.python();
    lines.push_back(StrCat("Stacks have only native frames, and none of Python ", python.version(),
                           ": ", python.problem(), "."));
  }
  for (const std::string& other : others) note(true, other);
  return lines;
}

std::string TextReport(const Summary& summary, const std::vector<std::string>& notes) {
  const analysis::Totals& totals = summary.totals;
  const std::string top = SnapshotText(summary.snapshots, summary.processes.size()) +
                          Heading(summary) + Losses(summary) + LeftOutText(summary);
  return StrCat(top, RequestStoryText(summary), FindingsText(summary, absl::c_count(top, '\n')),
                FleetText(summary), TailText(summary), RequestsText(summary), GroupsText(summary),
                Unfinished(summary), DevicesText(summary), RanksText(summary), Scopes(summary),
                AttributionText(summary), Kernels(totals),
                Times("Graphs traced whole", totals.whole_graphs), Times("API calls", totals.calls),
                Copies(totals), GraphsText(summary), MemoryText(summary), CountersText(summary),
                Times("CUPTI and driver overhead", totals.overheads), Notes(summary, notes));
}

}  // namespace gpuscope::report
