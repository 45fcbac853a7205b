#include "report/text_report.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/loss.h"
#include "base/text.h"
#include "model/names.h"
#include "report/sections.h"
#include "report/text_parts.h"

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

std::string Heading(const Summary& summary) {
  std::string text;
  for (uint32_t i = 0; i < std::min(summary.processes.size(), kMostRows); ++i) {
    const pb::State& state = summary.processes[i].state;
    text += Wrapped(StrCat(Label(summary, i), model::ProcessName(state.process()), ", ",
                           FormatDuration(state.until_ns() - state.start_ns())),
                    4);
    const pb::Cupti& cupti = state.cupti();
    if (!cupti.problem().empty()) {
      text += Wrapped(StrCat("  GPU work is missing: ", cupti.problem()), 4);
    } else if (cupti.soname().empty()) {
      text += "  CUDA had not started, so there is no GPU work.\n";
    }
    if (cupti.excess_bytes() > 0) {
      absl::StrAppend(&text, "  CUPTI held up to ", FormatBytes(cupti.excess_bytes()),
                      " beyond GPUSCOPE_MEMORY.\n");
    }
  }
  return text + More(summary.processes.size(), kMostRows);
}

std::string Losses(const Summary& summary) {
  if (summary.losses.empty()) return "";
  std::string text = "\nINCOMPLETE: the figures below leave out what was lost\n";
  for (const auto& [reason, count] : summary.losses) {
    text += Wrapped(StrCat("  ", reason, " (", count, "): ", base::ExplainLoss(reason)), 4);
  }
  return text + Table({"Unfinished at exit", "count"}, summary.totals.unfinished, kMostRows,
                      [](const NamedTotal& row) {
                        return Cells{BriefKernelName(row.name), StrCat(row.count)};
                      });
}

std::string Findings(const Summary& summary) {
  if (summary.findings.empty()) return "";
  std::string text = "\nFindings\n";
  for (size_t i = 0; i < std::min(summary.findings.size(), kMostRows); ++i) {
    const analysis::Finding& finding = summary.findings[i];
    const std::string place =
        finding.stack.empty() ? ""
                              : StrCat(" at ", finding.stack[0].file, ":", finding.stack[0].line);
    text += Wrapped(
        StrCat("  ", finding.scope, " (", finding.count, "x)", place, ": ", finding.message), 4);
  }
  return text + More(summary.findings.size(), kMostRows);
}

std::string Devices(const Summary& summary) {
  return Table({"Devices", "streams", "operations", "span", "busy", "of span"}, summary.devices,
               SIZE_MAX, [&](const analysis::DeviceUse& row) {
                 const std::string name =
                     StrCat(Label(summary, row.process), "GPU ", row.index, " ", row.name);
                 if (row.operations == 0) return Cells{name, "0", "0", "-", "-", "-"};
                 return Cells{name,
                              StrCat(row.streams.size()),
                              StrCat(row.operations),
                              FormatDuration(row.span_ns),
                              FormatDuration(row.busy_ns),
                              Percent(row.busy_ns, row.span_ns)};
               });
}

std::string Scopes(const Summary& summary) {
  return Table({"Scopes", "count", "host", "p50", "p99", "GPU", "p50", "p99", "kernels"},
               summary.scopes, kMostScopes, [](const analysis::ScopeTotal& row) {
                 const std::string name =
                     StrCat(std::string(2 * row.depth, ' '), row.name,
                            row.is_range ? " (range)" : "", row.open > 0 ? " (open)" : "");
                 return Cells{name,
                              row.replays == 0 ? StrCat(row.count)
                                               : StrCat(row.count, "+", row.replays, "r"),
                              row.count == 0 ? "-" : FormatDuration(row.host_ns),
                              TimeOrDash(row.host_p50_ns),
                              TimeOrDash(row.host_p99_ns),
                              row.gpu_p50_ns ? FormatDuration(row.gpu_ns) : "-",
                              TimeOrDash(row.gpu_p50_ns),
                              TimeOrDash(row.gpu_p99_ns),
                              StrCat(row.kernels)};
               });
}

std::string Kernels(const analysis::Totals& totals) {
  // Overloads keep their parameters.
  absl::flat_hash_map<std::string, int> uses;
  for (const NamedTotal& row : totals.kernels) ++uses[BriefKernelName(row.name)];
  return Table({"Kernels", "count", "total", "share", "mean", "max"}, totals.kernels, kMostRows,
               [&](const NamedTotal& row) {
                 const std::string brief = BriefKernelName(row.name);
                 return Cells{uses[brief] == 1 ? brief : row.name,
                              StrCat(row.count),
                              FormatDuration(row.total_ns),
                              Percent(row.total_ns, totals.kernel_sum_ns),
                              Mean(row),
                              FormatDuration(row.max_ns)};
               });
}

std::string Times(const std::string& title, const std::vector<NamedTotal>& rows) {
  return Table({title, "count", "total", "mean", "max"}, rows, kMostRows,
               [](const NamedTotal& row) {
                 return Cells{row.name, StrCat(row.count), FormatDuration(row.total_ns), Mean(row),
                              FormatDuration(row.max_ns)};
               });
}

std::string Copies(const analysis::Totals& totals) {
  return Table({"Copies and memsets", "count", "bytes", "total", "GB/s"}, totals.copies, kMostRows,
               [](const NamedTotal& row) {
                 const double bytes_per_ns =
                     static_cast<double>(row.bytes) / static_cast<double>(row.total_ns);
                 return Cells{row.name, StrCat(row.count), FormatBytes(row.bytes),
                              FormatDuration(row.total_ns),
                              row.total_ns == 0 ? "-" : absl::StrFormat("%.2f", bytes_per_ns)};
               });
}

std::string Notes(const Summary& summary) {
  std::string text;
  const auto note = [&](bool applies, const std::string& line) {
    if (applies) text += Wrapped(StrCat("  ", line), 4);
  };
  const auto any_process = [&](auto test) {
    return std::any_of(summary.processes.begin(), summary.processes.end(), test);
  };
  const analysis::Counts& counts = summary.totals.counts;
  note(std::any_of(summary.scopes.begin(), summary.scopes.end(),
                   [](const auto& row) { return row.replays > 0; }),
       "A count such as 4+30r is 4 runs on the host and 30 graph replays of work captured in it.");
  note(
      counts.without_launch > 0,
      StrCat(counts.without_launch,
             " GPU operations have no launch call in the trace, so no scope is charged for them."));
  note(counts.clock_skew > 0, StrCat(counts.clock_skew,
                                     " GPU operations seem to start before their launch call: "
                                     "clock skew. Their times are as recorded."));
  note(any_process([](const auto& process) { return process.unmatched_frees > 0; }),
       "Memory allocated before the capture began is not counted.");
  note(any_process([](const auto& process) {
         return process.state.cupti().version() != 0 && !process.state.cupti().all_api_calls();
       }),
       "Polling and getter calls were left out; GPUSCOPE_API_CALLS=all records them.");
  note(any_process([](const auto& process) { return process.state.cupti().stays_attached(); }),
       "This CUPTI cannot be paused safely: after Stop it goes on tracing, and the records are "
       "discarded.");
  return text.empty() ? "" : "\nNotes\n" + text;
}

}  // namespace

std::string BriefKernelName(absl::string_view name) {
  absl::ConsumePrefix(&name, "void ");
  if (!name.empty() && name.back() == ')') {
    size_t open = name.size();
    for (int depth = 0; open-- > 0;) {
      depth += name[open] == ')' ? 1 : name[open] == '(' ? -1 : 0;
      if (depth == 0) break;
    }
    if (open != 0) name = name.substr(0, open);
  }
  return absl::StrReplaceAll(name, {{"(anonymous namespace)::", ""}});
}

std::string TextReport(const Summary& summary) {
  const analysis::Totals& totals = summary.totals;
  return StrCat(Heading(summary), Losses(summary), Findings(summary), Devices(summary),
                Scopes(summary), Kernels(totals), Times("API calls", totals.calls), Copies(totals),
                GraphsText(summary), MemoryText(summary), RanksText(summary),
                Times("CUPTI and driver overhead", totals.overheads), Notes(summary));
}

}  // namespace gpuscope::report
