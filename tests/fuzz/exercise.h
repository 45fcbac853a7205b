// Takes a trace through the analyses and every writer, and aborts on output that is not well
// formed.
#pragma once

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/text.h"
#include "core/chrome/writer.h"
#include "tools/analysis/summary.h"
#include "tools/export/writer.h"
#include "tools/import/cut.h"
#include "tools/report/diff_report.h"
#include "tools/report/html/pages.h"
#include "tools/report/json/report.h"
#include "tools/report/text/report.h"

namespace gpuscope::testing {

// An event's own times come before its arguments, which may have any name.
inline bool TimesArePositive(absl::string_view chrome) {
  for (absl::string_view line : absl::StrSplit(chrome, '\n')) {
    if (!absl::StartsWith(line, "{\"ph\"")) continue;
    line = line.substr(0, line.find(",\"args\":{"));
    if (absl::StrContains(line, ",\"ts\":-") || absl::StrContains(line, ",\"dur\":-")) return false;
  }
  return true;
}

inline bool IsSafeText(const std::string& text) {
  return text.find('\x1B') == text.npos && base::ValidUtf8(text) == text;
}

// Its own three scripts end, and no name ends another.
inline bool IsSafePage(const std::string& page) {
  const std::vector<absl::string_view> pieces = absl::StrSplit(page, "</script");
  return pieces.size() == 4 && page.size() < 2'000'000 && IsSafeText(page);
}

inline diff::Side SideOf(const model::Trace& trace) {
  diff::Side side;
  side.Add("file", trace);
  return side;
}

inline void CheckDiff(const diff::Side& before, const diff::Side& after) {
  if (before.empty() || after.empty()) return;
  const diff::Comparison comparison = diff::Compare(before, after);
  if (!nlohmann::json::accept(report::DiffJson(comparison)) ||
      !IsSafeText(report::DiffText(comparison, /*markdown=*/false)) ||
      !IsSafeText(report::DiffText(comparison, /*markdown=*/true))) {
    std::abort();
  }
}

inline void CheckOutputs(const model::Trace& trace) {
  analysis::SummaryBuilder builder;
  analysis::ChartData charts;
  builder.Add("file", trace, [&](const analysis::AnalysisContext& context, auto findings) {
    charts.Add(context, findings);
  });
  const analysis::Summary summary = std::move(builder).Finish();
  std::string chrome;
  const absl::Status status = chrome::WriteChromeTrace({&trace, 1}, [&](absl::string_view bytes) {
    chrome.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  });
  if (!status.ok() || !nlohmann::json::accept(chrome) || !TimesArePositive(chrome) ||
      !nlohmann::json::accept(report::JsonReport(summary)) ||
      !IsSafePage(html::ReportPage(summary, charts, {})) ||
      !IsSafeText(report::TextReport(summary))) {
    std::abort();
  }
}

inline void Exercise(model::Trace trace) {
  CheckOutputs(trace);
  const diff::Side whole = SideOf(trace);
  if (const auto& calls = trace.records.calls; !calls.empty()) {
    const auto [from_ns, to_ns] = std::minmax(calls.front().start_ns, calls.back().start_ns);
    import::CutTrace(trace, {from_ns, to_ns});
    CheckOutputs(trace);
  }
  CheckDiff(whole, SideOf(trace));
  const auto discard = [](absl::string_view) { return absl::OkStatus(); };
  if (!exporter::PerfettoWriter(discard)->Add({}, std::move(trace)).ok()) std::abort();
}

}  // namespace gpuscope::testing
