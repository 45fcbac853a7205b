// Takes a trace through the analyses and a writer, and aborts on output that is not well formed.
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
#include "core/model/names.h"
#include "tools/analysis/summary.h"
#include "tools/export/writer.h"
#include "tools/import/cut.h"
#include "tools/report/diff_report.h"
#include "tools/report/html/assets.h"
#include "tools/report/html/pages.h"
#include "tools/report/json/report.h"
#include "tools/report/text/report.h"
#include "tools/report/whatif_report.h"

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
inline bool IsSafePage(std::string page) {
  if (page.size() >= 2'000'000) return false;
  // These never change, and checking them would take longer than making the page.
  for (const html::Asset& asset : {html::Style(), html::Script()}) {
    page.erase(page.find(asset.text.data(), 0, asset.text.size()), asset.text.size());
  }
  const std::vector<absl::string_view> pieces = absl::StrSplit(page, "</script");
  return pieces.size() == 4 && IsSafeText(page);
}

inline diff::Side SideOf(const model::Trace& trace) {
  diff::Side side;
  side.Add("file", trace);
  return side;
}

inline bool IsDiffSound(const diff::Side& before, const diff::Side& after) {
  if (before.empty() || after.empty()) return true;
  const diff::Comparison comparison = diff::Compare(before, after);
  return nlohmann::json::accept(report::DiffJson(comparison)) &&
         IsSafeText(report::DiffText(comparison, /*markdown=*/false)) &&
         IsSafeText(report::DiffText(comparison, /*markdown=*/true));
}

inline bool IsChromeSound(const model::Trace& trace) {
  std::string chrome;
  const absl::Status status = chrome::WriteChromeTrace({&trace, 1}, [&](absl::string_view bytes) {
    chrome.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  });
  return status.ok() && nlohmann::json::accept(chrome) && TimesArePositive(chrome);
}

inline analysis::Summary Summarize(const model::Trace& trace,
                                   analysis::ChartData* charts = nullptr) {
  analysis::SummaryBuilder builder;
  builder.Add("file", trace, [&](const analysis::Pricer& pricer, auto findings) {
    if (charts != nullptr) charts->Add(pricer, findings);
  });
  return builder.Finish();
}

inline void CutToCalls(model::Trace& trace) {
  const auto& calls = trace.records.calls;
  if (calls.empty()) return;
  const auto [from_ns, to_ns] = std::minmax(calls.front().start_ns, calls.back().start_ns);
  import::CutTrace(trace, {from_ns, to_ns});
}

// Makes every kind of edit at once, in the trace's first scope and to its first kernel.
inline bool IsWhatIfSound(const model::Trace& trace) {
  using Kind = analysis::EditRequest::Kind;
  const format::Records& records = trace.records;
  const std::string scope = model::PathName(records, records.paths.size() > 1 ? 1 : 0);
  const std::string kernel =
      model::OperationName(records, records.shapes[records.shapes.size() - 1]);
  analysis::WhatIfBuilder whatif({{Kind::kRemoveWait, scope},
                                  {Kind::kScaleHost, scope, 1000},
                                  {Kind::kScaleKernel, kernel, 0.5},
                                  {Kind::kGraph, scope},
                                  {Kind::kOverlap, scope}});
  analysis::SummaryBuilder builder;
  builder.KeepAllReplays(analysis::WhatIfBuilder::kMaxTasks);
  builder.Add("file", trace, [&](const analysis::Pricer& pricer, auto) { whatif.Add(pricer); });
  const analysis::Summary summary = builder.Finish();
  const auto result = std::move(whatif).Finish(summary, builder.fixes(), {});
  return !result.ok() || (nlohmann::json::accept(report::WhatIfJson(summary, *result)) &&
                          IsSafeText(report::WhatIfText(summary, *result)));
}

enum class Output { kText, kJson, kHtml, kChrome, kPerfetto, kWhatIf, kDiff };
inline constexpr size_t kOutputCount = static_cast<size_t>(Output::kDiff) + 1;

inline bool IsSound(model::Trace trace, Output output) {
  switch (output) {
    case Output::kText:
      return IsSafeText(report::TextReport(Summarize(trace)));
    case Output::kJson:
      return nlohmann::json::accept(report::JsonReport(Summarize(trace)));
    case Output::kHtml: {
      analysis::ChartData charts;
      const analysis::Summary summary = Summarize(trace, &charts);
      return IsSafePage(html::ReportPage(summary, charts, {}));
    }
    case Output::kChrome:
      return IsChromeSound(trace);
    case Output::kPerfetto: {
      const auto discard = [](absl::string_view) { return absl::OkStatus(); };
      return exporter::PerfettoWriter(discard)->Add({}, std::move(trace)).ok();
    }
    case Output::kWhatIf:
      return IsWhatIfSound(trace);
    case Output::kDiff:
      break;
  }
  const diff::Side whole = SideOf(trace);
  CutToCalls(trace);
  return IsDiffSound(whole, SideOf(trace));
}

// The input's size picks one output, and whether the trace is cut first. Mutations vary the size,
// so every output is reached, at a fraction of the cost of making them all.
inline void Exercise(model::Trace trace, size_t input_bytes) {
  if (input_bytes / kOutputCount % 2 == 1) CutToCalls(trace);
  if (!IsSound(std::move(trace), static_cast<Output>(input_bytes % kOutputCount))) std::abort();
}

}  // namespace gpuscope::testing
