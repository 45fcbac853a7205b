#include "tools/report/serving_wording.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/text.h"
#include "tools/analysis/abbreviated.h"
#include "tools/report/kernel_names.h"
#include "tools/report/plural.h"
#include "tools/report/stall_wording.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;
using analysis::Abbreviated;
using analysis::SlowCause;
using base::FormatDuration;
using CauseKind = SlowCause::Kind;

std::string LoadValue(double value) { return absl::StrFormat("%.10g", value); }

std::string InScope(const analysis::PartChange& part) {
  constexpr size_t kMaxScopeBytes = 64;
  return part.scope.empty() ? "" : " in " + Abbreviated(part.scope, kMaxScopeBytes);
}

std::string BriefPartName(const analysis::PartChange& part) {
  constexpr size_t kMaxPartBytes = 48;
  return part.name.empty() ? "host code" : Abbreviated(BriefKernelName(part.name), kMaxPartBytes);
}

// "tokens=4096" or "tokens=300 to 384"
std::string ArgumentText(const SlowCause& cause) {
  return StrCat(Abbreviated(cause.argument), "=", LoadValue(cause.least),
                cause.most > cause.least ? " to " + LoadValue(cause.most) : "");
}

// "requests 13, 38, 63 and 9 more"
std::string RequestList(const std::vector<std::string>& ids) {
  constexpr size_t kMaxIds = 3;
  std::string text = ids.size() == 1 ? "request " : "requests ";
  for (size_t i = 0; i < std::min(ids.size(), kMaxIds); ++i)
    absl::StrAppend(&text, i == 0 ? "" : ", ", Abbreviated(ids[i], 40));
  return ids.size() > kMaxIds ? StrCat(text, " and ", ids.size() - kMaxIds, " more") : text;
}

// A clause that can follow a colon.
std::string WhatHappened(const SlowCause& cause) {
  const analysis::PartChange& part = cause.part;
  const std::string time = FormatDuration(part.ns);
  const std::string whose = cause.requests.empty() ? "" : ", for " + RequestList(cause.requests);
  switch (cause.kind) {
    case CauseKind::kLoad:
      return StrCat(ArgumentText(cause), InScope(part), whose);
    case CauseKind::kMoreWork:
      return StrCat("the GPU has more work, above all ", time, " of ", BriefPartName(part), whose);
    case CauseKind::kSlowKernel:
      return StrCat(BriefPartName(part), " takes ", time, " in place of its usual ",
                    FormatDuration(part.typical_ns));
    case CauseKind::kGraphMiss:
      return "there is no CUDA graph, so the kernels are launched one by one";
    case CauseKind::kCodeLoading:
      return StrCat("new code is loaded, with ", time, " in ", BriefPartName(part));
    case CauseKind::kOffCpu:
      return StrCat("the thread is off the CPU for ", time);
    case CauseKind::kGarbageCollection:
      return StrCat("a garbage collection pauses the host for ", time);
    case CauseKind::kCall:
      return StrCat(BriefPartName(part), " holds the host for ", time, whose);
    case CauseKind::kHostCode:
      return StrCat("the host's own code pauses for ", time,
                    cause.blames_nearest_call ? " after this call" : "", whose);
  }
  return "";
}

std::string AdviceOn(const SlowCause& cause) {
  switch (cause.kind) {
    case CauseKind::kLoad:
      return StrCat("Put a limit on ", Abbreviated(cause.argument),
                    " in one step, and spread the rest over the next, as chunked prefill does. "
                    "That shortens the tail, not the run.");
    case CauseKind::kMoreWork:
      return "Spread that work over several steps, or run it on another stream. An argument on "
             "its scope, such as its tokens, would show what it grows with.";
    case CauseKind::kSlowKernel:
      return "Look for a larger input with the same grid, another process on the GPU, or a lower "
             "clock speed.";
    case CauseKind::kGraphMiss:
      return "Capture graphs for these sizes too, or pad to a size that has one.";
    case CauseKind::kCodeLoading:
      return "Run every kernel and shape once at start-up, or set CUDA_MODULE_LOADING=EAGER.";
    case CauseKind::kOffCpu:
      return "Give the process more cores or a higher CPU quota (see nr_throttled in cpu.stat).";
    case CauseKind::kGarbageCollection:
      return cause.part.is_garbage_collection
                 ? stall_wording::kAdviceOnGarbageCollection
                 : "Collect in smaller pieces, on another thread, or while there are no requests.";
    case CauseKind::kCall:
      return stall_wording::AdviceOnSlowCall(cause.part);
    case CauseKind::kHostCode:
      return cause.part.scope.empty()
                 ? "Look for garbage collection, I/O or a lock. If it waits here for requests, "
                   "open a scope named idle around the wait."
                 : "Look for garbage collection, I/O or a lock here, and move it out of the loop.";
  }
  return "";
}

}  // namespace

std::string LoadText(const analysis::LoadSummary& load) {
  if (load.terms.empty()) return "";
  std::string text = StrCat("By its load, a step takes ", load.base_ns < 0 ? "-" : "",
                            FormatDuration(replay::RoundNs(std::abs(load.base_ns))));
  for (const analysis::LoadSummary::Term& term : load.terms) {
    if (term.ns_per_unit == 0) continue;
    absl::StrAppend(&text, " + ",
                    term.ns_per_unit < 10 ? absl::StrFormat("%.2g ns", term.ns_per_unit)
                                          : FormatDuration(replay::RoundNs(term.ns_per_unit)),
                    " x ", Abbreviated(term.argument));
  }
  for (const analysis::LoadSummary::Term& term : load.terms) {
    if (term.saved_at_zero_ns > 0)
      absl::StrAppend(&text, ", ", FormatDuration(replay::RoundNs(term.saved_at_zero_ns)),
                      " less if ", Abbreviated(term.argument), " is 0");
  }
  if (load.cliff) {
    absl::StrAppend(&text, ", and ", FormatDuration(load.cliff->ns), " more if ",
                    Abbreviated(load.cliff->argument), " is over ", LoadValue(load.cliff->below));
  }
  return text + absl::StrFormat(" (median error %.1f%%).", 100 * load.median_error);
}

std::string CauseText(const SlowCause& cause) {
  const analysis::PartChange& part = cause.part;
  switch (cause.kind) {
    case CauseKind::kLoad:
      return ArgumentText(cause) + InScope(part);
    case CauseKind::kMoreWork:
      return StrCat("more work", part.scope.empty() ? ": " + BriefPartName(part) : InScope(part));
    case CauseKind::kSlowKernel:
      return "slower " + BriefPartName(part);
    case CauseKind::kGraphMiss:
      return "no CUDA graph" + InScope(part);
    case CauseKind::kCodeLoading:
      return "loading code" + InScope(part);
    case CauseKind::kOffCpu:
      return "a thread off the CPU";
    case CauseKind::kGarbageCollection:
      return "garbage collection" + InScope(part);
    default:
      return StrCat(BriefPartName(part),
                    !part.scope.empty() || part.stack.empty()
                        ? InScope(part)
                        : StrCat(cause.blames_nearest_call ? " after " : " in ",
                                 Abbreviated(model::PlaceName(part.stack[0]), 48)));
  }
}

std::string DelayText(const SlowCause& cause, absl::string_view own_request) {
  if (!cause.IsWork() || cause.requests.empty()) return "held up by " + CauseText(cause);
  const bool is_own = cause.requests.size() == 1 && cause.requests[0] == own_request;
  const std::string& path = cause.part.scope;
  const std::string work = path.empty() ? "work" : Abbreviated(path.substr(path.rfind('/') + 1));
  return StrCat(
      is_own ? "its own " + work : StrCat("behind the ", work, " of ", RequestList(cause.requests)),
      cause.argument.empty() ? "" : StrCat(" (", ArgumentText(cause), ")"));
}

std::string GapText(const analysis::TokenGap& gap, absl::string_view own_request) {
  if (gap.cause) return DelayText(*gap.cause, own_request);
  if (gap.steps > 1) {
    return StrCat(CountWithNoun(gap.steps - 1, "step"), " ran without it",
                  gap.requests.empty() ? "" : ", the longest for " + RequestList(gap.requests));
  }
  return "no slow step explains it";
}

namespace serving_wording {

FindingWording DescribeEvidence(const Finding& finding, const evidence::SlowSteps& slow) {
  if (slow.p99_ns == 0) {
    return {StrCat("The step loses ", FormatDuration(slow.step_ns - slow.typical_ns), ": ",
                   WhatHappened(slow.cause), "."),
            AdviceOn(slow.cause)};
  }
  std::string message =
      StrCat(finding.count == 1 ? "One step takes " : StrCat(finding.count, " steps take "),
             FormatDuration(slow.step_ns), " among steps of ", FormatDuration(slow.typical_ns),
             ": ", WhatHappened(slow.cause), ".");
  if (slow.p99_without_ns < slow.p99_ns - slow.p99_ns / 10) {
    absl::StrAppend(&message, " Without that, p99 would fall from ", FormatDuration(slow.p99_ns),
                    " to ", FormatDuration(slow.p99_without_ns), ".");
  } else if (slow.max_without_ns < slow.max_ns - slow.max_ns / 10) {
    absl::StrAppend(&message, " Without that, the slowest step would take ",
                    FormatDuration(slow.max_without_ns), ".");
  }
  return {message, AdviceOn(slow.cause)};
}

FindingWording DescribeEvidence(const Finding&, const evidence::LoadCliff& cliff) {
  const std::string argument = Abbreviated(cliff.argument);
  return {
      StrCat("Step time jumps by ", FormatDuration(cliff.ns), " once ", argument, " is over ",
             LoadValue(cliff.limit), ". Most of the rise is in ", BriefPartName(cliff.part), "."),
      StrCat("Keep ", argument, " at or under ", LoadValue(cliff.limit),
             ", or look for a slower path that larger values take.")};
}

FindingWording DescribeEvidence(const Finding&, const evidence::OddProcess& odd) {
  constexpr size_t kMaxProcessBytes = 80;
  std::string message =
      StrCat(Abbreviated(odd.name, kMaxProcessBytes),
             " is the odd one: ", odd.knows_load ? "at equal load " : "",
             absl::StrFormat("its steps take %.2f times as long as the others'.", odd.ratio));
  std::string advice = "Compare its trace with another's, using gpuscope diff.";
  if (!odd.cause) return {message, advice};
  const analysis::PartChange& part = odd.cause->part;
  if (!odd.is_in_every_step)
    return {StrCat(message, " In its slowest steps, ", WhatHappened(*odd.cause), "."),
            AdviceOn(*odd.cause)};
  absl::StrAppend(&message, " In the mean step, ", BriefPartName(part), " takes ",
                  FormatDuration(part.ns), " in place of ", FormatDuration(part.typical_ns), ".");
  if (!odd.knows_load) {
    return {message,
            "No argument or grid shows the load, so it may only have more traffic: give the step "
            "an argument such as batch. Otherwise check that host's clock speeds and other users."};
  }
  return {message, part.kind == analysis::PartKind::kOperation
                       ? "Check that GPU's clock speed, power limit and other users, and that it "
                         "runs the same build."
                       : "Check that host's CPU load, quota and clock speed, and that it runs the "
                         "same build."};
}

FindingWording DescribeEvidence(const Finding&, const evidence::MissedGraphs& missed) {
  const std::string argument = Abbreviated(missed.argument);
  std::string which;
  std::string advice = "Capture graphs for these steps too, or pad them to a size that has one.";
  if (missed.largest_with_graph) {
    which = StrCat(" with ", argument, " over ", LoadValue(*missed.largest_with_graph));
    advice = StrCat("Capture graphs for ", argument, " up to ", LoadValue(missed.values.back()),
                    ", or keep it at or under ", LoadValue(*missed.largest_with_graph), ".");
  } else if (!argument.empty()) {
    constexpr size_t kMaxValues = 6;
    which = StrCat(" with ", argument, "=");
    for (size_t i = 0; i < std::min(missed.values.size(), kMaxValues); ++i)
      absl::StrAppend(&which, i == 0 ? "" : ", ", LoadValue(missed.values[i]));
    if (missed.values.size() > kMaxValues)
      absl::StrAppend(&which, " or ", missed.values.size() - kMaxValues, " other values");
  }
  return {StrCat(which.empty() ? "" : "The ", missed.steps, " steps", which,
                 " have no CUDA graph, and launch their kernels one by one. They take ",
                 FormatDuration(missed.step_ns), " at the median, and those with a graph ",
                 FormatDuration(missed.step_with_graph_ns), "."),
          advice};
}

}  // namespace serving_wording
}  // namespace gpuscope::report
