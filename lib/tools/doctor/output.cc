#include "tools/doctor/output.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/text.h"
#include "tools/doctor/questions.h"
#include "tools/report/text/table.h"

namespace gpuscope::doctor {
namespace {

const char* ResultName(Result result) {
  return result == Result::kOk ? "ok" : result == Result::kWarning ? "warning" : "failed";
}

report::Tone ToneOf(Result result) {
  using report::Tone;
  return result == Result::kOk        ? Tone::kGood
         : result == Result::kWarning ? Tone::kWarning
                                      : Tone::kBad;
}

// NaN is printed as null.
Json IntervalJson(const Estimate& estimate) {
  return {{"mean", estimate.mean},
          {"low", estimate.mean - estimate.margin},
          {"high", estimate.mean + estimate.margin}};
}

std::string EstimateText(const Estimate& estimate, int decimals) {
  const std::string mean = absl::StrFormat("%+.*f", decimals, estimate.mean);
  if (std::isnan(estimate.margin)) return mean + " ± ?";
  return absl::StrFormat("%s ± %.*f", mean, decimals, estimate.margin);
}

}  // namespace

// Not wrapped: paths and commands must survive being copied.
std::string ChecksText(const Checks& checks) {
  std::string text;
  for (const Check& check : checks) {
    const std::string result = absl::StrFormat("%-8s", ResultName(check.result));
    absl::StrAppendFormat(&text, "%s %-12s %s\n", report::Painted(ToneOf(check.result), result),
                          check.name, base::TerminalSafe(check.detail));
    if (!check.remedy.empty())
      absl::StrAppendFormat(&text, "%-8s %-12s %s\n", "",
                            "remedy:", base::TerminalSafe(check.remedy));
  }
  return text;
}

Json ChecksJson(const Checks& checks) {
  Json list = Json::array();
  for (const Check& check : checks) {
    list.push_back({{"name", check.name},
                    {"result", ResultName(check.result)},
                    {"detail", check.detail},
                    {"remedy", check.remedy.empty() ? Json() : Json(check.remedy)}});
  }
  return list;
}

std::string OverheadText(const std::vector<OverheadRow>& rows) {
  std::string text = "Overhead, with 95% intervals\n";
  for (auto row = rows.begin(); row != rows.end();) {
    const std::string& loop = row->loop;
    report::TextTable table(
        {loop, "off, a " + row->unit, "added ns", "added %", "over bare %", "lost"});
    for (; row != rows.end() && row->loop == loop; ++row) {
      const Cost cost = EstimateCost(row->rounds);
      table.AddRow({absl::StrCat(row->mode, row->fell_back ? "*" : ""),
                    base::FormatDuration(std::llround(cost.off_ns)), EstimateText(cost.added_ns, 0),
                    EstimateText(cost.added_percent, 1),
                    row->over_bare_percent ? EstimateText(*row->over_bare_percent, 1) : "-",
                    absl::StrCat(row->lost)});
    }
    absl::StrAppend(&text, "\n", table.Render());
  }
  const bool any_fell_back = absl::c_any_of(rows, [](const auto& row) { return row.fell_back; });
  return text + (any_fell_back ? "  * This CUPTI traced each node, not whole graphs.\n" : "");
}

Json OverheadJson(const Overhead& overhead, int loop_ms) {
  if (overhead.rows.empty() && !overhead.failures.empty()) {
    const auto& [mode, why] = *overhead.failures.begin();
    return NotAnswered(absl::StrCat("in mode ", mode, ": ", why));
  }
  Json list = Json::array();
  for (const OverheadRow& row : overhead.rows) {
    const Cost cost = EstimateCost(row.rounds);
    Json rounds = Json::array();
    for (const Round& round : row.rounds)
      rounds.push_back(Json::array({round.before_ns, round.on_ns, round.after_ns}));
    list.push_back({{"loop", row.loop},
                    {"mode", row.mode},
                    {"per", row.unit},
                    {"off_ns", cost.off_ns},
                    {"added_ns", IntervalJson(cost.added_ns)},
                    {"added_percent", IntervalJson(cost.added_percent)},
                    {"over_bare_percent",
                     row.over_bare_percent ? IntervalJson(*row.over_bare_percent) : Json()},
                    {"fell_back", row.fell_back},
                    {"lost", row.lost},
                    {"off_on_off_ns", rounds}});
  }
  return {{"answered", true},
          {"loop_ms", loop_ms},
          {"rows", list},
          {"failed_modes", overhead.failures}};
}

}  // namespace gpuscope::doctor
