// The command `gpuscope diff`, which compares two runs or two suites, and applies --fail-above.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/notice.h"
#include "core/base/suggestion.h"
#include "tools/cli/commands.h"
#include "tools/cli/html_file.h"
#include "tools/cli/inputs/inputs.h"
#include "tools/cli/step_suggestion.h"
#include "tools/diff/equal_load.h"
#include "tools/report/diff_report.h"
#include "tools/report/html/pages.h"
#include "tools/symbols/symbolizer.h"

namespace gpuscope::cli {
namespace {

namespace fs = std::filesystem;
using GateLimit = std::optional<double>;  // as a fraction

// A bare 0.1 could mean 0.1% or 10%, so the percent sign is required.
absl::StatusOr<GateLimit> ParseGateLimit(const std::optional<std::string>& typed) {
  if (!typed) return GateLimit();
  absl::string_view text = absl::StripAsciiWhitespace(*typed);
  double percent = 0;
  if (absl::ConsumeSuffix(&text, "%") && absl::SimpleAtod(text, &percent) && percent >= 0 &&
      std::isfinite(percent)) {
    return GateLimit(percent / 100);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--fail-above ", *typed, ": give a percentage with its sign, such as 10%"));
}

// Takes "99", "p99" or "99%".
absl::StatusOr<diff::StepChoice> ParseStepChoice(const DiffOptions& options) {
  if (!options.percentile) return diff::StepChoice{options.by, std::nullopt};
  const std::string typed = absl::AsciiStrToLower(absl::StripAsciiWhitespace(*options.percentile));
  double percentile = 0;
  // A share, such as 0.99, would gate the fastest steps without a word.
  if (absl::SimpleAtod(absl::StripSuffix(absl::StripPrefix(typed, "p"), "%"), &percentile) &&
      percentile >= 1 && percentile < 100)
    return diff::StepChoice{options.by, percentile};
  return absl::InvalidArgumentError(
      absl::StrCat("--percentile ", *options.percentile,
                   ": give a number from 1 to under 100, such as 99 or 99.9"));
}

absl::Status CheckArgument(const diff::Side& side, const std::string& by, const std::string& path) {
  for (const diff::ChosenSteps& steps : side.chosen()) {
    if (absl::c_linear_search(steps.arguments, by)) continue;
    return absl::NotFoundError(absl::StrCat(
        path, ": --by ", by, ": ",
        steps.arguments.empty() ? "no step has any argument"
                                : absl::StrCat("no step has that argument; there are: ",
                                               absl::StrJoin(steps.arguments, ", "),
                                               base::DidYouMean(by, steps.arguments))));
  }
  return absl::OkStatus();
}

absl::StatusOr<diff::Side> LoadSide(const DiffOptions& options, const diff::StepChoice& choice,
                                    const std::string& path) {
  InputOptions inputs = options.window;
  inputs.traces = {path};
  diff::Side side(options.step, choice);
  base::Suggestion step_suggestion(options.step);
  symbols::Symbolizer symbolizer;
  const absl::StatusOr<UnreadableFiles> unreadable =
      ForEachTrace(inputs, [&](const std::string& file, model::Trace&& trace) {
        // The result has a warning too, but often only a gate's stderr is kept.
        if (options.fail_above) NoticeLosses(file, trace);
        // Reading debug information is slow, and only the name of a native function needs it.
        if (!options.step.empty()) symbolizer.Resolve(trace);
        side.Add(file, trace);
        SuggestStep(options.step, trace, step_suggestion);
      });
  if (!unreadable.ok()) return unreadable.status();
  for (const analysis::UnreadableFile& file : *unreadable) side.AddUnreadable(file);
  if (side.empty()) return absl::NotFoundError(path + ": no GPU work to compare");
  if (!options.step.empty() && !side.Has(diff::Basis::kSteps)) {
    return absl::NotFoundError(absl::StrCat(path, ": --step ", options.step,
                                            ": no whole scope or function has that name or path",
                                            step_suggestion.Text()));
  }
  if (absl::Status status = choice.by ? CheckArgument(side, *choice.by, path) : absl::OkStatus();
      !status.ok())
    return status;
  return side;
}

absl::StatusOr<diff::Comparison> LoadAndCompare(const DiffOptions& options,
                                                const diff::StepChoice& choice,
                                                const std::string& before_path,
                                                const std::string& after_path) {
  absl::StatusOr<diff::Side> before = LoadSide(options, choice, before_path);
  if (!before.ok()) return before.status();
  absl::StatusOr<diff::Side> after = LoadSide(options, choice, after_path);
  if (!after.ok()) return after.status();
  return choice.empty() ? diff::Compare(*before, *after)
                        : diff::CompareChosenSteps(*std::move(before), *std::move(after));
}

// Returns the exit status. A missing run or rank could be the slow one, so the gate cannot pass.
int ApplyGate(const diff::Comparison& comparison, GateLimit limit, const std::string& what) {
  if (!limit) return 0;
  if (comparison.lacks_files) {
    return Fail(absl::DataLossError(
        absl::StrCat(what, " cannot pass the gate, since some traces could not be read")));
  }
  const diff::GateResult gate = comparison.Gate(*limit);
  if (comparison.may_lack_work && gate.outcome != diff::GateResult::kFails) {
    return Fail(
        absl::DataLossError(absl::StrCat(what, " cannot pass the gate, since GPU work was lost")));
  }
  const std::string slowdown =
      absl::StrFormat("%.1f%% longer%s, over the limit of %g%%", 100 * (gate.ratio - 1),
                      report::StepChoiceText(comparison), 100 * *limit);
  switch (gate.outcome) {
    case diff::GateResult::kFails:
      base::Notice(absl::StrCat(what, " takes ", slowdown));
      return kExitGateFailed;
    case diff::GateResult::kCannotTell:
      return Fail(absl::FailedPreconditionError(absl::StrCat(
          what, " may take ", slowdown, ", but the gate cannot tell. ", comparison.reason)));
    case diff::GateResult::kUndecidable:
      return Fail(absl::FailedPreconditionError(
          absl::StrCat(what, " cannot pass the gate. ", comparison.reason)));
    case diff::GateResult::kNoise:
      base::Notice(
          absl::StrCat(what, " takes ", slowdown, ", but noise could explain that; passing"));
      break;
    case diff::GateResult::kPasses:
      if (comparison.is_withdrawn)
        base::Notice(absl::StrCat(what, " passes, but with a doubt. ", comparison.reason));
  }
  if (!comparison.caveat.empty()) base::Notice(absl::StrCat(what, ": ", comparison.caveat));
  return 0;
}

template <class Result>
int WriteDiff(const DiffOptions& options, const Result& result, HtmlFile& page) {
  const absl::Status written =
      page.Write([&] { return html::DiffPage(result, options.before, options.after); });
  if (!written.ok()) return Fail(written);
  if (page.takes_stdout()) return 0;
  return Print(options.json ? report::DiffJson(result)
                            : report::DiffText(result, options.markdown));
}

absl::StatusOr<std::set<std::string>> ListModels(const std::string& folder) {
  std::set<std::string> models;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    // A dangling link may stand for a model, which must then be listed as unreadable.
    std::error_code ignored;
    const bool may_be_folder = entry->is_directory(ignored) || !entry->exists(ignored);
    if (may_be_folder && !absl::StartsWith(name, ".") && name != "__MACOSX") models.insert(name);
  }
  if (error) return absl::NotFoundError(absl::StrCat(folder, ": ", error.message()));
  if (models.empty())
    return absl::NotFoundError(folder + ": --suite needs a folder in it for each model");
  return models;
}

int DiffSuite(const DiffOptions& options, const diff::StepChoice& choice, GateLimit limit,
              HtmlFile& page) {
  const absl::StatusOr<std::set<std::string>> before = ListModels(options.before);
  if (!before.ok()) return Fail(before.status());
  const absl::StatusOr<std::set<std::string>> after = ListModels(options.after);
  if (!after.ok()) return Fail(after.status());
  diff::Suite suite;
  absl::c_set_difference(*before, *after, std::back_inserter(suite.only_before));
  absl::c_set_difference(*after, *before, std::back_inserter(suite.only_after));
  for (const std::string& name : *before) {
    if (after->count(name) == 0) continue;
    absl::StatusOr<diff::Comparison> comparison = LoadAndCompare(
        options, choice, fs::path(options.before) / name, fs::path(options.after) / name);
    if (comparison.ok()) {
      suite.models.push_back({name, *std::move(comparison)});
    } else {
      suite.unreadable.push_back({name, std::string(comparison.status().message())});
    }
  }
  diff::GroupModels(suite);
  int status = WriteDiff(options, suite, page);
  if (status != 0) return status;
  for (const diff::Model& model : suite.models)
    status = std::max(status, ApplyGate(model.comparison, limit, model.name));
  if (!suite.unreadable.empty()) return Fail(absl::InvalidArgumentError(suite.unreadable[0].error));
  if (suite.models.empty()) return Fail(absl::NotFoundError("no model is in both folders"));
  return status;
}

}  // namespace

int Diff(const DiffOptions& options) {
  const absl::StatusOr<GateLimit> limit = ParseGateLimit(options.fail_above);
  if (!limit.ok()) return Fail(limit.status());
  const absl::StatusOr<diff::StepChoice> choice = ParseStepChoice(options);
  if (!choice.ok()) return Fail(choice.status());
  HtmlFile page(options.html_file);
  const absl::string_view stdout_option = options.json       ? "--json"
                                          : options.markdown ? "--markdown"
                                                             : "";
  if (const absl::Status status = page.Open(stdout_option); !status.ok()) return Fail(status);
  if (options.suite) return DiffSuite(options, *choice, *limit, page);
  const absl::StatusOr<diff::Comparison> comparison =
      LoadAndCompare(options, *choice, options.before, options.after);
  if (!comparison.ok()) return Fail(comparison.status());
  if (const int status = WriteDiff(options, *comparison, page); status != 0) return status;
  return ApplyGate(*comparison, *limit, options.after);
}

}  // namespace gpuscope::cli
