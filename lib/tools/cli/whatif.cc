// The command `gpuscope whatif`, which predicts the time of a step after some changes.
#include "tools/analysis/whatif/whatif.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/analysis/abbreviated.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs/inputs.h"
#include "tools/cli/read_summary.h"
#include "tools/cli/step_suggestion.h"
#include "tools/report/kernel_names.h"
#include "tools/report/whatif_report.h"
#include "tools/symbols/symbolizer.h"

namespace gpuscope::cli {
namespace {

using absl::StrCat;
using analysis::EditRequest;

absl::string_view FlagOf(EditRequest::Kind kind) {
  static constexpr absl::string_view kFlags[] = {"--remove-wait", "--scale-host", "--scale-kernel",
                                                 "--graph", "--overlap"};
  return kFlags[static_cast<size_t>(kind)];
}

absl::StatusOr<EditRequest> ParseEdit(EditRequest::Kind kind, const std::string& typed) {
  constexpr double kMaxFactor = 1000;
  const auto error = [&](absl::string_view why) {
    return absl::InvalidArgumentError(StrCat(FlagOf(kind), " ", typed, ": ", why));
  };
  absl::string_view name = typed;
  double factor = 1;
  if (kind == EditRequest::Kind::kScaleHost || kind == EditRequest::Kind::kScaleKernel) {
    const size_t equals = name.rfind('=');
    if (equals == name.npos) return error("add a factor, as in NAME=0.5 for half the time");
    if (!absl::SimpleAtod(name.substr(equals + 1), &factor) ||
        !(factor >= 0 && factor <= kMaxFactor))
      return error(StrCat("the factor must be a number from 0 to ", kMaxFactor,
                          ", such as 0.5 for half the time"));
    name = name.substr(0, equals);
  }
  name = absl::StripAsciiWhitespace(name);
  if (name.empty()) return error("the name is empty");
  return EditRequest{kind, std::string(name), factor};
}

absl::StatusOr<std::vector<EditRequest>> ParseEdits(const WhatIfOptions& options) {
  using Kind = EditRequest::Kind;
  std::vector<EditRequest> edits;
  for (const auto& [kind, list] : {std::pair(Kind::kRemoveWait, &options.remove_wait),
                                   {Kind::kScaleHost, &options.scale_host},
                                   {Kind::kScaleKernel, &options.scale_kernel},
                                   {Kind::kGraph, &options.graph},
                                   {Kind::kOverlap, &options.overlap}}) {
    for (const std::string& typed : *list) {
      absl::StatusOr<EditRequest> edit = ParseEdit(kind, typed);
      if (!edit.ok()) return edit.status();
      edits.push_back(*std::move(edit));
    }
  }
  if (edits.empty() && options.fix.empty()) {
    return absl::InvalidArgumentError(
        "whatif needs an edit, such as --fix 1; see gpuscope whatif --help");
  }
  return edits;
}

absl::StatusOr<std::vector<size_t>> ParseFixes(const std::vector<std::string>& all_typed) {
  std::vector<size_t> numbers;
  for (const std::string& typed : all_typed) {
    size_t number = 0;
    if (!absl::SimpleAtoi(typed, &number) || number == 0)
      return absl::InvalidArgumentError(
          StrCat("--fix ", typed, ": give the number of a finding in the report, from 1"));
    if (!absl::c_linear_search(numbers, number)) numbers.push_back(number);
  }
  return numbers;
}

absl::Status CheckNames(const std::vector<analysis::WhatIf::Edit>& edits) {
  constexpr size_t kNearNames = 5, kMaxNameBytes = 80;
  for (const auto& [request, match] : edits) {
    if (match.is_known) continue;
    const bool is_kernel = request.kind == EditRequest::Kind::kScaleKernel;
    std::vector<std::string> names;
    names.reserve(match.candidates.size());
    for (const std::string& name : match.candidates)
      names.push_back(analysis::Abbreviated(
          absl::StripAsciiWhitespace(is_kernel ? report::BriefKernelName(name) : name),
          kMaxNameBytes));
    names.erase(std::unique(names.begin(), names.end()), names.end());
    const char* const what = is_kernel ? "no kernel has that name"
                             : request.kind == EditRequest::Kind::kRemoveWait
                                 ? "no scope or function has that name, and no wait is at that line"
                                 : "no scope or function has that name or path";
    return absl::NotFoundError(
        StrCat(FlagOf(request.kind), " ", request.name, ": ", what,
               names.empty() ? "; the trace has none" : "; the nearest are ",
               absl::StrJoin(base::NearestWords(request.name, names, kNearNames), ", ")));
  }
  return absl::OkStatus();
}

}  // namespace

int WhatIf(const WhatIfOptions& options) {
  const absl::StatusOr<std::vector<EditRequest>> edits = ParseEdits(options);
  if (!edits.ok()) return Fail(edits.status());
  const absl::StatusOr<std::vector<size_t>> fixes = ParseFixes(options.fix);
  if (!fixes.ok()) return Fail(fixes.status());
  analysis::WhatIfBuilder whatif(*edits);
  analysis::SummaryBuilder builder(options.step);
  builder.KeepAllReplays(analysis::WhatIfBuilder::kMaxTasks);
  symbols::Symbolizer symbolizer;
  base::Suggestion step_suggestion(options.step);
  const absl::StatusOr<analysis::Summary> read = ReadSummary(
      options.inputs, symbolizer, builder,
      [&](const analysis::Pricer& pricer, auto /*findings*/) { whatif.Add(pricer); },
      [&](const model::Trace& trace) { SuggestStep(options.step, trace, step_suggestion); });
  if (!read.ok()) return Fail(read.status());
  const analysis::Summary& summary = *read;
  if (const absl::Status status = CheckStep(options.step, summary, step_suggestion); !status.ok())
    return Fail(status);
  const absl::StatusOr<analysis::WhatIf> result =
      std::move(whatif).Finish(summary, builder.fixes(), *fixes);
  if (!result.ok()) return Fail(result.status());
  if (const absl::Status status = CheckNames(result->edits); !status.ok()) return Fail(status);
  return Print(options.json ? report::WhatIfJson(summary, *result)
                            : report::WhatIfText(summary, *result));
}

}  // namespace gpuscope::cli
