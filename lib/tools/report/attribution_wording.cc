#include "tools/report/attribution_wording.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace gpuscope::report {
namespace {

UnattributedRow WordingOf(analysis::UnattributedReason reason, const model::GpuWork& work) {
  using Reason = analysis::UnattributedReason;
  switch (reason) {
    case Reason::kNoLaunch:
      return {"no_launch", "has no launch call in the trace.", work};
    case Reason::kOutsideScopes:
      return {"outside_scopes", "was launched outside any scope.", work};
    case Reason::kThreadWithoutScopes:
      return {"thread_without_scopes", "was launched on a thread with no scopes.", work};
    case Reason::kRangeOfOtherThread:
      return {"range_of_other_thread",
              "was launched outside any scope, during ranges that another thread began or ended. "
              "Put a scope around the launches, or divide the work among the ranges with --by.",
              work};
    case Reason::kEndedOutOfOrder:
      return {"ended_out_of_order",
              "was launched while several scopes that end out of order were open, as when "
              "coroutines interleave, so none of them is charged. End each scope before a "
              "suspension, and use a range for what spans one.",
              work};
    case Reason::kEndedOnOtherThread:
      return {"ended_on_other_thread",
              "was launched during scopes that ended on another thread, which are not charged. End "
              "each scope on its own thread, and use a range for what moves.",
              work};
    case Reason::kNeverEnded:
      return {"never_ended", "was launched after the start of a scope that never ended.", work};
    case Reason::kUnknownBackwardCaller:
      break;
  }
  return {"unknown_backward_caller",
          "was launched by PyTorch's autograd thread, and the trace does not show which thread "
          "called backward. A scope named \"backward\" around that call would.",
          work};
}

}  // namespace

std::vector<UnattributedRow> UnattributedRows(const analysis::AttributionSummary& attribution) {
  std::vector<UnattributedRow> rows;
  for (size_t i = 0; i < attribution.by_reason.size(); ++i) {
    if (attribution.by_reason[i].operations == 0) continue;
    rows.push_back(
        WordingOf(static_cast<analysis::UnattributedReason>(i), attribution.by_reason[i]));
  }
  absl::c_stable_sort(rows, [](const auto& a, const auto& b) { return a.work.ns > b.work.ns; });
  return rows;
}

std::vector<std::string> AttributionNotes(const analysis::AttributionSummary& attribution) {
  std::vector<std::string> notes;
  const auto note = [&](const model::GpuWork& work, absl::string_view rest) {
    if (work.operations == 0) return;
    notes.push_back(
        absl::StrCat(base::FormatDuration(work.ns), " of GPU time was launched ", rest));
  };
  note(attribution.crossed,
       "inside scopes that ended out of order, as the ranges of two NVTX domains can, and counts "
       "for each of them.");
  note(attribution.for_backward,
       "by PyTorch's autograd threads, and is charged to the scopes that called backward.");
  note(attribution.for_range,
       "by threads with no scopes, and is charged to the one range that another thread had open.");
  return notes;
}

}  // namespace gpuscope::report
