// Findings about a host that is too slow for its GPU: in many short gaps, or in a few long ones.
#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/strings/str_cat.h"
#include "analysis/finding_parts.h"
#include "analysis/stalls.h"
#include "base/text.h"
#include "model/left_out.h"
#include "model/names.h"

namespace gpuscope::analysis {
namespace {

using absl::StrCat;
using base::FormatDuration;
using model::kNoRow;

// An eager framework takes up to this long from one launch to the next.
constexpr int64_t kShortGapNs = 500'000;
// Plain C++ takes up to this long.
constexpr int64_t kBareLaunchNs = 20'000;
constexpr size_t kManyGaps = 16;

// The unclaimed pieces that one operation ended.
struct Gap {
  absl::Span<const IdlePiece> pieces;
  int64_t total_ns = 0;
  uint32_t launch = kNoRow;
};

std::vector<Gap> ListGaps(const model::Trace& trace, absl::Span<const IdlePiece> pieces) {
  std::vector<Gap> gaps;
  for (const IdlePiece& piece : pieces) {
    if (gaps.empty() || gaps.back().pieces[0].operation != piece.operation) {
      gaps.push_back({{&piece, 0}, 0, trace.operation_call[piece.operation]});
    }
    Gap& gap = gaps.back();
    gap.pieces = {gap.pieces.data(), gap.pieces.size() + 1};
    gap.total_ns += piece.duration_ns;
  }
  return gaps;
}

int64_t TotalNs(absl::Span<const Gap> gaps) {
  int64_t total_ns = 0;
  for (const Gap& gap : gaps) total_ns += gap.total_ns;
  return total_ns;
}

Instance InstanceOfGaps(const model::Trace& trace, const Gap& first, const Gap& last) {
  return InstanceBetween(first.pieces.front().start_ns, last.pieces.back().end_ns(),
                         trace.records.calls[last.launch].thread);
}

// Of all runs of kManyGaps gaps, the one in which the device is idle for the largest share.
Instance DensestGaps(const model::Trace& trace, absl::Span<const Gap> gaps) {
  std::pair<double, Instance> densest(-1, {});
  int64_t idle_ns = 0;
  for (size_t last = 0; last < gaps.size(); ++last) {
    idle_ns += gaps[last].total_ns;
    if (last + 1 < kManyGaps) continue;
    const Gap& first = gaps[last + 1 - kManyGaps];
    const Instance run = InstanceOfGaps(trace, first, gaps[last]);
    const double share = static_cast<double>(idle_ns) / static_cast<double>(run.duration_ns);
    if (share > densest.first) densest = {share, run};
    idle_ns -= first.total_ns;
  }
  return densest.second;
}

// One gap in each step is that step's host code, unless it is as short as a launch.
bool AreMany(const Subject& subject, absl::Span<const Gap> gaps) {
  const size_t steps =
      absl::c_count_if(subject.steps.all, [](const Step& s) { return !s.warm_up; });
  return gaps.size() >= kManyGaps &&
         (gaps.size() >= 2 * steps ||
          TotalNs(gaps) / static_cast<int64_t>(gaps.size()) <= kBareLaunchNs);
}

// The scope, or the nearest around it that is not a framework's operator. Where there is none, the
// step that the launch belongs to.
uint32_t UserScope(const Subject& subject, uint32_t scope, uint32_t launch) {
  const format::Records& records = subject.trace.records;
  while (scope != kNoRow && records.sites[records.scopes[scope].site].role != pb::SITE_USER) {
    scope = subject.trace.scope_parent[scope];
  }
  const uint32_t step = subject.steps.call_step[launch];
  if (scope != kNoRow || step == kNoRow) return scope;
  const uint32_t step_scope = subject.steps.all[step].scope;
  return records.scopes[step_scope].thread == records.calls[launch].thread ? kNoRow : step_scope;
}

// The deepest scope that holds nine tenths of the time, as one of its rows.
uint32_t SharedScope(const Subject& subject, absl::Span<const Gap> gaps) {
  const model::Trace& trace = subject.trace;
  absl::btree_map<uint32_t, std::pair<int64_t, uint32_t>> by_path;  // time, and a row
  for (const Gap& gap : gaps) {
    const uint32_t scope = UserScope(subject, trace.call_scope[gap.launch], gap.launch);
    auto& [total_ns, row] = by_path[trace.PathOfScope(scope)];
    total_ns += gap.total_ns;
    row = scope;
  }
  const int64_t most_ns = TotalNs(gaps) / 10 * 9;
  // A path comes after its parent, so the last one is complete.
  for (;;) {
    const auto [total_ns, row] = by_path.rbegin()->second;
    if (row == kNoRow || total_ns >= most_ns) return row;
    by_path.erase(std::prev(by_path.end()));
    auto& parent = by_path[trace.PathOfScope(trace.scope_parent[row])];
    parent = {parent.first + total_ns, trace.scope_parent[row]};
  }
}

Finding DescribeLaunchBound(const Subject& subject, absl::Span<const Gap> gaps) {
  const model::Trace& trace = subject.trace;
  const uint32_t scope = SharedScope(subject, gaps);
  Finding finding;
  finding.kind = "launch_bound";
  finding.scope = model::PathName(trace.records, trace.PathOfScope(scope));
  finding.count = gaps.size();
  finding.gain_ns = TotalNs(gaps);
  finding.message = StrCat(
      "The host launches work more slowly than the GPU runs it: ", gaps.size(), " short gaps, of ",
      FormatDuration(TotalNs(gaps) / static_cast<int64_t>(gaps.size())), " on average.");
  finding.advice = "Replay the work as a CUDA graph, fuse small kernels, or use larger batches.";
  finding.stack = PlaceOfScope(trace, scope);
  finding.worst = DensestGaps(trace, gaps);
  return finding;
}

struct HostGaps {
  std::vector<int64_t> one_off_ns;  // in each gap: what counts only if it recurs
  int64_t total_ns = 0;
  uint64_t count = 0;
  const Gap* latest = nullptr;
  int64_t latest_ns = 0;  // this group's part of it
  const Gap* worst = nullptr;
  std::pair<bool, int64_t> worst_rank;  // whether it surely counts, and the group's part of it
  uint32_t scope = kNoRow;
  uint32_t stack = 0;
};

class HostGapGrouper {
 public:
  explicit HostGapGrouper(const Subject& subject) : subject_(subject), trace_(subject.trace) {
    for (const Step& step : subject.steps.all)
      loop_end_ns_ = std::max(loop_end_ns_, step.time.end_ns());
    nearest_stack_ = trace_.call_stack;
    for (size_t call = 1; call < nearest_stack_.size(); ++call) {
      if (nearest_stack_[call] == 0 &&
          trace_.records.calls[call].thread == trace_.records.calls[call - 1].thread) {
        nearest_stack_[call] = nearest_stack_[call - 1];
      }
    }
  }

  void Add(const Gap& gap) {
    for (const IdlePiece& piece : gap.pieces) {
      const uint32_t scope = UserScope(subject_, piece.scope, gap.launch);
      const uint32_t stack =
          scope == kNoRow ? model::BlamedFrame(trace_.records, nearest_stack_[gap.launch]) : 0;
      HostGaps& group = groups_[{trace_.PathOfScope(scope), stack}];
      group.scope = scope;
      group.stack = stack;
      if (std::exchange(group.latest, &gap) != &gap) {
        ++group.count;
        group.one_off_ns.push_back(0);
        group.latest_ns = 0;
      }
      // Outside a loop of steps, a single pause is just the next phase of the program; and one slow
      // call is CUDA loading a kernel.
      const bool must_recur = piece.start_ns >= loop_end_ns_ ||
                              ((piece.cause == IdleCause::kLaunching || lacks_calls_) &&
                               piece.duration_ns > kShortGapNs);
      (must_recur ? group.one_off_ns.back() : group.total_ns) += piece.duration_ns;
      group.latest_ns += piece.duration_ns;
      if (const std::pair rank(!must_recur, group.latest_ns); rank > group.worst_rank) {
        group.worst = &gap;
        group.worst_rank = rank;
      }
    }
  }

  void Report(std::vector<Finding>& findings) {
    for (auto& [key, group] : groups_) {
      const int64_t gain_ns = group.total_ns + RecurringNs(group.one_off_ns);
      const bool is_few_and_brief = group.count < kManyGaps / 2 &&
                                    gain_ns / static_cast<int64_t>(group.count) < kShortGapNs / 5;
      if (is_few_and_brief || !subject_.IsWorthReporting(gain_ns)) continue;
      Finding& finding = findings.emplace_back();
      finding.kind = "host_gap";
      finding.scope = model::PathName(trace_.records, key.first);
      finding.count = group.count;
      finding.gain_ns = gain_ns;
      finding.message = StrCat("The GPU has nothing queued while the host runs its own code, for ",
                               FormatDuration(gain_ns / static_cast<int64_t>(group.count)),
                               group.count > 1 ? " on average" : "",
                               group.stack != 0 ? ", near this call." : ".");
      finding.advice = "Do that work on another thread or a step ahead, or make it faster.";
      finding.stack = group.stack != 0 ? model::BlamedLines(trace_.records, group.stack)
                                       : PlaceOfScope(trace_, group.scope);
      finding.worst = InstanceOfGaps(trace_, *group.worst, *group.worst);
    }
  }

 private:
  const Subject& subject_;
  const model::Trace& trace_;
  const bool lacks_calls_ = model::LeftOut(trace_.state, base::Detail::kOtherCalls);
  int64_t loop_end_ns_ = 0;
  std::vector<uint32_t> nearest_stack_;  // by call: its own, or the last before it on its thread
  std::map<std::pair<uint32_t, uint32_t>, HostGaps> groups_;  // by path, or else by stack
};

}  // namespace

std::vector<Finding> BlameHostPace(const Subject& subject, const Claims& claims) {
  std::vector<Gap> gaps = ListGaps(subject.trace, claims.unclaimed);
  const auto first_long =
      absl::c_stable_partition(gaps, [](const Gap& gap) { return gap.total_ns <= kShortGapNs; });
  absl::Span<const Gap> rest = gaps;
  std::vector<Finding> findings;
  if (const auto short_gaps = rest.first(first_long - gaps.begin()); AreMany(subject, short_gaps)) {
    rest.remove_prefix(short_gaps.size());
    if (subject.IsWorthReporting(TotalNs(short_gaps))) {
      findings.push_back(DescribeLaunchBound(subject, short_gaps));
    }
  }
  HostGapGrouper grouper(subject);
  for (const Gap& gap : rest) grouper.Add(gap);
  grouper.Report(findings);
  return findings;
}

}  // namespace gpuscope::analysis
