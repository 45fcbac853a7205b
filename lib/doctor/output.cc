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

std::string PercentText(const Estimate& percent) {
  return absl::StrFormat("%+.1f ± %.1f", percent.mean, percent.margin);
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
                    base::FormatDuration(std::llround(cost.off_ns)),
                    absl::StrFormat("%+.0f ± %.0f", cost.added_ns.mean, cost.added_ns.margin),
                    PercentText(cost.added_percent),
                    row->over_bare_percent ? PercentText(*row->over_bare_percent) : "-",
                    absl::StrCat(row->lost)});
    }
    absl::StrAppend(&text, "\n", table.Render());
  }
  const bool any_fell_back = absl::c_any_of(rows, [](const auto& row) { return row.fell_back; });
  return text + (any_fell_back ? "  * This CUPTI traced each node, not whole graphs.\n" : "");
}

Json OverheadJson(const std::vector<OverheadRow>& rows) {
  Json list = Json::array();
  for (const OverheadRow& row : rows) {
    const Cost cost = EstimateCost(row.rounds);
    Json rounds = Json::array();
    for (const Round& round : row.rounds)
      rounds.push_back(Json::array({round.before_ns, round.on_ns, round.after_ns}));
    list.push_back(
        {{"loop", row.loop},
         {"mode", row.mode},
         {"per", row.unit},
         {"off_ns", cost.off_ns},
         {"added_ns", Interval(cost.added_ns)},
         {"added_percent", Interval(cost.added_percent)},
         {"over_bare_percent", row.over_bare_percent ? Interval(*row.over_bare_percent) : Json()},
         {"fell_back", row.fell_back},
         {"lost", row.lost},
         {"off_on_off_ns", rounds}});
  }
  return list;
}

}  // namespace gpuscope::doctor
