// The words that the text and the JSON of `gpuscope whatif` share.
#include "absl/strings/str_cat.h"
#include "tools/analysis/abbreviated.h"
#include "tools/report/kernel_names.h"
#include "tools/report/plural.h"
#include "tools/report/whatif_report.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;

std::string DescribeEdit(const analysis::WhatIf::Edit& edit) {
  using Kind = analysis::EditRequest::Kind;
  constexpr size_t kMaxEditNameBytes = 80;
  const auto& [request, match] = edit;
  const std::string name = analysis::Abbreviated(request.name, kMaxEditNameBytes);
  const auto changed = static_cast<uint64_t>(replay::RoundNs(match.changed));
  const auto nothing = [&](const char* what) {
    return StrCat(name, " has no ", what, " in steady time, so this edit changes nothing.");
  };
  switch (request.kind) {
    case Kind::kRemoveWait:
      return changed == 0
                 ? nothing("wait for the GPU")
                 : StrCat("The host no longer waits in ", CountWithNoun(changed, "call"), " of ",
                          name, ", and does not need their results before it launches more.");
    case Kind::kScaleHost:
      return changed == 0 ? nothing("host code")
                          : StrCat("The host's own code in ", name, " takes ", request.factor,
                                   " times as long. Its CUDA calls do not change.");
    case Kind::kScaleKernel:
      return changed == 0
                 ? nothing("run")
                 : StrCat(match.kernels.size() == 1
                              ? analysis::Abbreviated(BriefKernelName(*match.kernels.begin()),
                                                      kMaxEditNameBytes)
                              : StrCat("Each of the ", match.kernels.size(), " kernels that match ",
                                       name),
                          " takes ", request.factor, " times as long, in ",
                          CountWithNoun(changed, "run"), ".");
    case Kind::kGraph:
      return changed == 0
                 ? nothing("launch")
                 : StrCat("The launches and the host code in ", name,
                          " become one graph launch, or one between each wait and the next.");
    case Kind::kOverlap:
      return changed == 0 ? nothing("copy to or from the host, and no communication,")
                          : StrCat(CountWithNoun(changed, "transfer"), " in ", name,
                                   " run on another stream with two pinned buffers, so they "
                                   "neither wait for the step's kernels nor hold them up.");
  }
  return "";
}

}  // namespace

std::vector<std::string> Assumptions(const analysis::Summary& summary,
                                     const analysis::WhatIf& whatif) {
  std::vector<std::string> lines;
  const auto add = [&](bool applies, const std::string& line) {
    if (applies) lines.push_back(line);
  };
  for (const auto& [number, finding] : whatif.fixes) {
    add(true, StrCat("Finding ", number, ", ", analysis::FindingKindName(finding.kind),
                     finding.scope.empty() ? "" : " in ", finding.scope, ", is fixed."));
  }
  for (const analysis::WhatIf::Edit& edit : whatif.edits) add(true, DescribeEdit(edit));
  add(true,
      "Everything else takes the time that it took. The range allows for work that slows down once "
      "it overlaps.");
  add(whatif.has_python_stacks,
      "Host times include the cost of PyTorch's Python stacks, so a run with no profiler gains "
      "less from faster host code.");
  add(whatif.has_guessed_edges,
      "The trace does not say what some waits were for, so that was inferred from the times.");
  add(whatif.is_sample, "A sample of the run was replayed.");
  add(whatif.ranks > 1,
      StrCat(whatif.ranks,
             " ranks were replayed together, and each collective waits for the last of them."));
  add(whatif.ranks == 1 && whatif.has_collectives,
      "Communication with ranks that were not replayed takes the time that it took, which includes "
      "waiting for them.");
  add(summary.processes.size() > whatif.ranks,
      StrCat("Of ", summary.processes.size(), " traces, this is for ",
             summary.processes[whatif.process].file, "."));
  add(!summary.losses.empty(),
      "The trace is incomplete. Time in which records were lost stays as long as it was.");
  return lines;
}

absl::string_view PartKindName(analysis::CriticalPart::Kind kind) {
  static constexpr absl::string_view kNames[] = {"host_code",     "hand_over", "call",
                                                 "kernel",        "copy",      "communication",
                                                 "host_function", "unknown"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace gpuscope::report
