// The text and Markdown forms of `gpuscope diff`.
#include <cstdlib>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "tools/report/diff_report.h"
#include "tools/report/kernel_names.h"
#include "tools/report/plural.h"
#include "tools/report/step_wording.h"
#include "tools/report/text/document.h"
#include "tools/report/text/parts.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;
using absl::StrFormat;
using diff::Basis;
using diff::Cause;
using diff::Comparison;

constexpr size_t kKernelNameColumns = 44;

std::string Time(double ns) {
  return StrCat(ns < 0 ? "-" : "", base::FormatDuration(std::abs(diff::RoundedNs(ns))));
}

std::string Change(double ns) { return StrCat(ns > 0 ? "+" : "", Time(ns)); }

Tone ToneOf(diff::Verdict verdict) {
  return verdict == diff::Verdict::kSlower         ? Tone::kBad
         : verdict == diff::Verdict::kFaster       ? Tone::kGood
         : verdict == diff::Verdict::kInconclusive ? Tone::kWarning
                                                   : Tone::kHeading;
}

absl::string_view UnitName(Basis basis) { return basis == Basis::kWholeRun ? "run" : "step"; }

std::string Describe(const diff::SampleSize& sample_size, Basis basis) {
  const std::string runs = CountWithNoun(sample_size.runs, "run");
  return basis == Basis::kWholeRun
             ? runs
             : StrCat(CountWithNoun(sample_size.units, UnitName(basis)), " in ", runs);
}

// "appeared: softmax_max", "idle: host code"
std::string CauseName(absl::string_view kind, const std::string& name) {
  if (kind == "overlap") return "overlap with other GPU work";
  if (kind == "mix") return "taken out: the different mix of steps";
  if (kind == "idle") return "idle: " + absl::StrReplaceAll(name, {{"_", " "}});
  return StrCat(absl::StripPrefix(kind, "kernel_"), ": ", name);
}

std::string Calls(const Cause& cause) {
  if (cause.before.count + cause.after.count == 0) return "";
  return StrFormat("%.4g -> %.4g", cause.before.count, cause.after.count);
}

// Shows the largest causes, down to 0.5% of the first, and sums the rest in one row. A scope gets a
// line of its own wherever it differs from the previous cause's.
std::vector<Cells> CauseRows(const Comparison& comparison) {
  const std::vector<Cause>& causes = comparison.causes;
  size_t shown = std::min(causes.size(), kMaxRows);
  while (shown > 1 && std::abs(causes[shown - 1].delta_ns) < std::abs(causes[0].delta_ns) / 200)
    --shown;
  std::vector<std::string> names;
  names.reserve(shown);
  for (size_t i = 0; i < shown; ++i) names.push_back(causes[i].name);
  const auto short_names = ShortKernelNames(names, kKernelNameColumns);
  std::vector<Cells> rows{{StrCat("Causes, for each ", UnitName(comparison.basis)), "change",
                           "before", "after", "count"}};
  std::string scope;
  double rest_ns = 0;
  for (size_t i = 0; i < causes.size(); ++i) {
    const Cause& cause = causes[i];
    if (i >= shown) {
      rest_ns += static_cast<double>(cause.delta_ns);
      continue;
    }
    if (std::exchange(scope, cause.scope) != cause.scope && !scope.empty())
      rows.push_back({"in " + scope, "", "", "", ""});
    rows.push_back(
        {StrCat(scope.empty() ? "" : "  ", CauseName(cause.kind, short_names.at(cause.name))),
         Change(static_cast<double>(cause.delta_ns)), Time(cause.before.ns), Time(cause.after.ns),
         Calls(cause)});
  }
  if (shown < causes.size())
    rows.push_back(
        {CountWithNoun(causes.size() - shown, "smaller cause"), Change(rest_ns), "", "", ""});
  return rows;
}

std::vector<Cells> ModelRows(const diff::Suite& suite) {
  std::vector<Cells> rows{{"Models", "speed", "95% interval", "before", "after", "status"}};
  for (const diff::Model& model : suite.models) {
    const diff::Ratio& ratio = model.comparison.ratio;
    rows.push_back(
        {model.name, StrFormat("%.3f", model.speed()),
         ratio.spread ? StrFormat("%.3g to %.3g", 1 / ratio.high(), 1 / ratio.low()) : "-",
         Time(ratio.before_ns), Time(ratio.after_ns), std::string(model.Status())});
  }
  return rows;
}

void ListNames(Document& page, absl::string_view title, const std::vector<std::string>& names) {
  if (names.empty()) return;
  page.Heading(StrCat(title, " (", names.size(), ")"));
  page.Paragraph(absl::StrJoin(names, ", "));
}

}  // namespace

std::string StepChoiceText(const Comparison& comparison) {
  const diff::StepChoice& choice = comparison.choice;
  std::vector<std::string> parts;
  if (choice.percentile) parts.push_back(StrFormat("p%g", *choice.percentile));
  if (choice.by) parts.push_back("equal " + *choice.by);
  absl::c_copy(comparison.also_levelled, std::back_inserter(parts));
  return parts.empty() ? "" : " at " + absl::StrJoin(parts, " and ");
}

std::string DiffText(const Comparison& comparison, bool markdown) {
  const diff::Ratio& ratio = comparison.ratio;
  Document page(markdown);
  page.Heading(
      StrCat(diff::VerdictName(comparison.verdict), ": ", StrFormat("%.3f", ratio.value),
             " times as long", StepChoiceText(comparison),
             ratio.spread ? StrFormat(" (95%% interval %.3f to %.3f)", ratio.low(), ratio.high())
                          : ""),
      ToneOf(comparison.verdict));
  page.Paragraph(StrCat(
      comparison.basis == Basis::kWholeRun ? "A whole run"
                                           : StrCat("A step, ", StepMark(comparison.step), ","),
      " took ", Time(ratio.before_ns), " before and ", Time(ratio.after_ns), " after."));
  page.Paragraph(StrCat("From ", Describe(comparison.before, comparison.basis), " before, and ",
                        Describe(comparison.after, comparison.basis), " after."));
  if (comparison.whole_run_ratio && comparison.basis != Basis::kWholeRun) {
    page.Paragraph(StrFormat("For the same work, the whole run takes %.3f times as long.",
                             *comparison.whole_run_ratio));
  }
  if (!comparison.warnings.empty()) page.Heading("Warnings", Tone::kWarning);
  for (const std::string& warning : comparison.warnings) page.Item(warning);
  page.Table(CauseRows(comparison));
  return page.text();
}

std::string DiffText(const diff::Suite& suite, bool markdown) {
  std::map<absl::string_view, size_t> counts;
  std::map<std::string, std::vector<std::string>> warned;
  for (const diff::Model& model : suite.models) {
    ++counts[model.Status()];
    for (const std::string& warning : model.comparison.warnings)
      warned[warning].push_back(model.name);
  }
  Document page(markdown);
  page.Heading(StrCat(CountWithNoun(suite.models.size(), "model"), ": ", counts["critical"],
                      " critical (speed below 0.75), ", counts["regressed"],
                      " regressed (below 0.9), ", counts["improved"], " improved"),
               counts["critical"] + counts["regressed"] > 0 ? Tone::kBad : Tone::kHeading);
  for (const diff::ModelGroup& group : suite.groups) {
    page.Heading(StrCat("One cause in ", CountWithNoun(group.models.size(), "model")));
    for (const diff::SharedCause& cause : group.causes)
      page.Item(CauseName(cause.kind, cause.name));
    page.Paragraph("In " + absl::StrJoin(group.models, ", "));
  }
  page.Table(ModelRows(suite));
  ListNames(page, "Missing after", suite.only_before);
  ListNames(page, "Missing before", suite.only_after);
  if (!suite.unreadable.empty()) page.Heading("Not compared", Tone::kBad);
  for (const diff::UnreadableModel& model : suite.unreadable) page.Item(model.error);
  if (!warned.empty()) page.Heading("Warnings", Tone::kWarning);
  for (const auto& [warning, models] : warned) {
    page.Item(StrCat(
        warning, " (",
        models.size() > 3 ? CountWithNoun(models.size(), "model") : absl::StrJoin(models, ", "),
        ")"));
  }
  return page.text();
}

}  // namespace gpuscope::report
