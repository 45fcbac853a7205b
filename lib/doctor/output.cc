#include "doctor/output.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "report/text_table.h"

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

Json Interval(const Estimate& estimate) {
  return {{"mean", estimate.mean},
          {"low", estimate.mean - estimate.margin},
          {"high", estimate.mean + estimate.margin}};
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
  report::TextTable table(
      {"Overhead, with 95% intervals", "per", "off", "added ns", "added %", "lost"});
  for (const OverheadRow& row : rows) {
    const Cost cost = EstimateCost(row.rounds);
    table.AddRow(
        {absl::StrCat(row.loop, ", ", row.mode), row.unit,
         base::FormatDuration(std::llround(cost.off_ns)),
         absl::StrFormat("%+.0f ± %.0f", cost.added_ns.mean, cost.added_ns.margin),
         absl::StrFormat("%+.1f ± %.1f", cost.added_percent.mean, cost.added_percent.margin),
         absl::StrCat(row.lost)});
  }
  return table.Render();
}

Json OverheadJson(const std::vector<OverheadRow>& rows) {
  Json list = Json::array();
  for (const OverheadRow& row : rows) {
    const Cost cost = EstimateCost(row.rounds);
    Json rounds = Json::array();
    for (const Round& round : row.rounds)
      rounds.push_back(Json::array({round.before_ns, round.on_ns, round.after_ns}));
    list.push_back({{"loop", row.loop},
                    {"mode", row.mode},
                    {"per", row.unit},
                    {"off_ns", cost.off_ns},
                    {"added_ns", Interval(cost.added_ns)},
                    {"added_percent", Interval(cost.added_percent)},
                    {"lost", row.lost},
                    {"off_on_off_ns", rounds}});
  }
  return list;
}

}  // namespace gpuscope::doctor
