#include "tools/report/step_wording.h"

#include "absl/strings/str_cat.h"
#include "tools/report/kernel_names.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;
using analysis::StepSource;

std::string ReasonForScope(const analysis::StepOrigin& origin, size_t step_count) {
  if (origin.name == "ProfilerStep") return "PyTorch's profiler marks them.";
  if (step_count == 1) return "That scope is named as a step, and launches most of the GPU work.";
  if (origin.may_be_layers) return "No loop was found around that scope, so these may be layers.";
  if (origin.on_other_thread)
    return "That scope keeps time with the work that other code launches.";
  return StrCat(
      "That is the outermost scope that repeats around most of the GPU work.",
      origin.first_scope.empty() ? ""
                                 : StrCat(" Each step begins with \"", origin.first_scope, "\"."),
      origin.other_scope.empty() ? ""
                                 : StrCat(" Each \"", origin.other_scope, "\" is a step too."));
}

}  // namespace

std::string StepMark(const analysis::StepOrigin& origin) {
  constexpr size_t kKernelColumns = 40;
  switch (origin.source) {
    case StepSource::kPythonFunction:
      return StrCat("one for each call of ", origin.name);
    case StepSource::kNativeFunction:
      return StrCat("found from the CUDA calls in ", origin.name);
    case StepSource::kWait:
      return StrCat("ended by ", origin.name);
    case StepSource::kGraphLaunch:
      return StrCat("found from ", origin.name);
    case StepSource::kRepeats:
      return StrCat("found from repeats of ",
                    ShortKernelNames({origin.name}, kKernelColumns).at(origin.name));
    default:
      return StrCat("marked by \"", origin.name, "\"");
  }
}

std::string StepReason(const analysis::StepOrigin& origin, size_t step_count) {
  if (origin.requested) return "--step names them.";
  switch (origin.source) {
    case StepSource::kScope:
      return ReasonForScope(origin, step_count);
    case StepSource::kRange:
      return "That range keeps time with the GPU work.";
    case StepSource::kPythonFunction:
      return "Most of the GPU work is launched during the calls of that Python function.";
    case StepSource::kWait:
      return StrCat("No scope marks the loop, but that wait recurs",
                    origin.caller.empty() ? "" : " in ", origin.caller, ".");
    case StepSource::kGraphLaunch:
      return "No scope or wait marks the loop, but graphs run most of the GPU work.";
    case StepSource::kRepeats:
      return StrCat("No scope or wait marks the loop, so these are repeats of the launches",
                    origin.may_be_layers ? ", and may be layers." : ".");
    default:
      return "No scope, range, function, wait or sequence of launches repeats.";
  }
}

absl::string_view StepSourceName(analysis::StepSource source) {
  static constexpr absl::string_view kNames[] = {
      "",     "scope",        "range",  "python_function", "native_function",
      "wait", "graph_launch", "repeats"};
  return kNames[static_cast<size_t>(source)];
}

absl::string_view WarmUpEvidenceName(analysis::WarmUpEvidence kind) {
  static constexpr absl::string_view kNames[] = {"named_scope", "loading", "allocation",
                                                 "graph_build", "first_use"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace gpuscope::report
