// Findings about a host that is too slow for its GPU: launch_bound for many short gaps, and
// host_gap for the rest.
#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/left_out.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/stalls/stalls.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// An eager framework such as PyTorch takes up to this long from one launch to the next.
constexpr int64_t kMaxShortGapNs = 500'000;
// Plain C++ takes up to this long from one launch to the next.
constexpr int64_t kMaxNativeLaunchGapNs = 20'000;
constexpr size_t kMinShortGaps = 16;

// The unattributed idle pieces before one operation.
struct Gap {
  bool IsShort() const { return total_ns <= kMaxShortGapNs; }

  std::vector<IdlePiece> pieces;
  int64_t total_ns = 0;
  uint32_t launch = kNoRow;
};

// There can be a gap before every operation, so the gaps are visited and never stored.
template <class Visitor>
void ForEachGap(const model::Trace& trace, const IdlePieces& pieces, Visitor visit) {
  Gap gap;
  for (const IdlePiece& piece : pieces) {
    // A graph's first nodes can run before its launch returns. No host code lies between them.
    if (piece.operation > 0 &&
        trace.operation_call[piece.operation - 1] == trace.operation_call[piece.operation]) {
      continue;
    }
    if (!gap.pieces.empty() && gap.pieces[0].operation != piece.operation) {
      visit(gap);
      gap.pieces.clear();
      gap.total_ns = 0;
    }
    gap.pieces.push_back(piece);
    gap.total_ns += piece.duration_ns;
    gap.launch = trace.operation_call[piece.operation];
  }
  if (!gap.pieces.empty()) visit(gap);
}

// From `from_ns` to the end of `last`.
Occurrence OccurrenceUpTo(const model::Trace& trace, int64_t from_ns, const Gap& last) {
  return OccurrenceBetween(from_ns, last.pieces.back().end_ns(),
                           trace.records.calls[last.launch].thread);
}

// The innermost user's scope at or around `scope`, which skips a framework's operators. If there is
// none and `launch` belongs to another thread's step, that step's scope. Otherwise kNoRow.
uint32_t UserScope(const AnalysisContext& context, uint32_t scope, uint32_t launch) {
  const format::Records& records = context.trace.records;
  while (scope != kNoRow && records.sites[records.scopes[scope].site].role != pb::SITE_USER) {
    scope = context.trace.scope_parent[scope];
  }
  const uint32_t step = context.steps.call_step[launch];
  if (scope != kNoRow || step == kNoRow) return scope;
  const Step& around = context.steps.all[step];
  return around.thread == records.calls[launch].thread ? kNoRow : around.scope;
}

// Collects the short gaps of one device for a launch_bound finding.
class ShortGapCollector {
 public:
  explicit ShortGapCollector(const AnalysisContext& context)
      : context_(context), trace_(context.trace) {}

  void Add(const Gap& gap) {
    const uint32_t scope = UserScope(context_, trace_.call_scope[gap.launch], gap.launch);
    auto& [path_ns, row] = by_path_[trace_.PathOfScope(scope)];
    path_ns += gap.total_ns;
    row = scope;
    latest_[count_++ % kMinShortGaps] = {gap.pieces[0].start_ns, total_ns_};
    total_ns_ += gap.total_ns;
    if (count_ < kMinShortGaps) return;
    const auto [from_ns, earlier_ns] = latest_[count_ % kMinShortGaps];
    const Occurrence run = OccurrenceUpTo(trace_, from_ns, gap);
    const double share =
        static_cast<double>(total_ns_ - earlier_ns) / static_cast<double>(run.duration_ns);
    if (share > densest_.first) densest_ = {share, run};
  }

  int64_t total_ns() const { return total_ns_; }

  // Needs at least 16 gaps, and at least two for each steady step, because one gap in each step is
  // that step's host code. Fewer for each step will do if the mean gap is as short as a launch from
  // C++, as in a step of one tiny kernel.
  bool IsLaunchBound() const {
    const size_t steps = absl::c_count_if(context_.steps.all, [&](const Step& step) {
      return !step.warm_up && !context_.steps.origin.may_be_layers;
    });
    return count_ >= kMinShortGaps &&
           (count_ >= 2 * steps ||
            total_ns_ / static_cast<int64_t>(count_) <= kMaxNativeLaunchGapNs);
  }

  Finding MakeFinding(int64_t gain_ns) const {
    const uint32_t scope = DominantScope();
    Finding finding(FindingKind::kLaunchBound, evidence::ShortGaps{total_ns_});
    finding.scope = model::PathName(trace_.records, trace_.PathOfScope(scope));
    finding.count = count_;
    finding.gain_ns = gain_ns;
    finding.stack = ScopeLine(trace_, scope);
    finding.worst = densest_.second;
    return finding;
  }

 private:
  // A row of the deepest scope that holds 90% of the gaps' time, nested scopes included, or kNoRow.
  uint32_t DominantScope() const {
    absl::btree_map<uint32_t, std::pair<int64_t, uint32_t>> by_path(by_path_.begin(),
                                                                    by_path_.end());
    const int64_t required_ns = total_ns_ / 10 * 9;
    // A path's id is above its parent's, so the last entry already includes all of its children. If
    // it holds too little, it is folded into its parent.
    for (;;) {
      const auto [path_ns, row] = by_path.rbegin()->second;
      if (row == kNoRow || path_ns >= required_ns) return row;
      by_path.erase(std::prev(by_path.end()));
      auto& parent = by_path[trace_.PathOfScope(trace_.scope_parent[row])];
      parent = {parent.first + path_ns, trace_.scope_parent[row]};
    }
  }

  const AnalysisContext& context_;
  const model::Trace& trace_;
  size_t count_ = 0;
  int64_t total_ns_ = 0;
  // By path: the gaps' time, and one row of that scope.
  absl::flat_hash_map<uint32_t, std::pair<int64_t, uint32_t>> by_path_;
  // A ring of the latest gaps: the start of each, and `total_ns_` before it.
  std::array<std::pair<int64_t, int64_t>, kMinShortGaps> latest_;
  // The finding's worst occurrence, with its share of idle time: the run of kMinShortGaps
  // consecutive gaps in which that share is largest. The earliest wins a tie.
  std::pair<double, Occurrence> densest_{-1, {}};
};

// The gaps in one scope or, outside scopes, near one call site. A gap that spans several scopes is
// divided among their groups.
struct HostGaps {
  std::vector<int64_t> one_off_ns;  // for each gap, the time that counts only if it recurs
  int64_t total_ns = 0;             // the time that counts in any case
  uint64_t count = 0;
  uint32_t latest = kNoRow;  // the operation that ended the latest gap
  int64_t latest_ns = 0;     // this group's part of that gap
  Occurrence worst;
  // Time that counts in any case beats time that must recur. Then the longer part of a gap wins,
  // and then the earlier gap.
  std::pair<bool, int64_t> worst_rank;
  uint32_t scope = kNoRow;
  uint32_t stack = 0;
};

class HostGapGrouper {
 public:
  explicit HostGapGrouper(const AnalysisContext& context)
      : context_(context), trace_(context.trace) {
    if (context.steps.origin.IsMarked()) {
      loop_start_ns_ = context.steps.all[0].host.start_ns;
      for (const Step& step : context.steps.all)
        loop_end_ns_ = std::max(loop_end_ns_, step.time.end_ns());
    }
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
      const uint32_t scope = UserScope(context_, piece.scope, gap.launch);
      const uint32_t stack = scope == kNoRow ? StackOfLine(nearest_stack_[gap.launch]) : 0;
      HostGaps& group = groups_[{trace_.PathOfScope(scope), stack}];
      group.scope = scope;
      group.stack = stack;
      if (std::exchange(group.latest, piece.operation) != piece.operation) {
        ++group.count;
        group.one_off_ns.push_back(0);
        group.latest_ns = 0;
      }
      // Two kinds of idle time count only if they recur. Outside a loop that the program marks,
      // a single pause is just the program moving to its next phase. And a single slow
      // launch is CUDA loading a kernel. If the settings left calls out, any long piece may hide a
      // slow call.
      const bool must_recur = piece.start_ns < loop_start_ns_ || piece.start_ns >= loop_end_ns_ ||
                              ((piece.cause == IdleCause::kLaunching || lacks_calls_) &&
                               piece.duration_ns > kMaxShortGapNs);
      (must_recur ? group.one_off_ns.back() : group.total_ns) += piece.duration_ns;
      group.latest_ns += piece.duration_ns;
      if (const std::pair rank(!must_recur, group.latest_ns); rank > group.worst_rank) {
        group.worst = OccurrenceUpTo(trace_, gap.pieces[0].start_ns, gap);
        group.worst_rank = rank;
      }
    }
  }

  void Report(int64_t ceiling_ns, std::vector<Finding>& findings) {
    for (auto& [key, group] : groups_) {
      const int64_t idle_ns = group.total_ns + RecurringNs(group.one_off_ns);
      const int64_t gain_ns = std::min(idle_ns, ceiling_ns);
      // Fewer than 8 gaps that average under 100 us are noise, however short the trace is.
      const bool is_few_and_brief =
          group.count < kMinShortGaps / 2 &&
          idle_ns / static_cast<int64_t>(group.count) < kMaxShortGapNs / 5;
      if (is_few_and_brief || !context_.IsWorthReporting(gain_ns)) continue;
      Finding& finding =
          findings.emplace_back(FindingKind::kHostGap, evidence::HostCode{group.stack != 0});
      finding.scope = model::PathName(trace_.records, key.first);
      finding.count = group.count;
      finding.gain_ns = gain_ns;
      finding.stack = group.stack != 0 ? model::BlamedLines(trace_.records, group.stack)
                                       : ScopeLine(trace_, group.scope);
      finding.worst = group.worst;
    }
  }

 private:
  // One stack stands for all that blame the same line, whatever their callers, so that a line has
  // one finding. It is 0 if `stack` blames none.
  uint32_t StackOfLine(uint32_t stack) {
    const auto [known, is_new] = line_stacks_.try_emplace(stack, 0);
    if (is_new) {
      const std::vector<model::SourceLine> lines = model::BlamedLines(trace_.records, stack);
      if (!lines.empty()) {
        known->second =
            stacks_by_line_.try_emplace(model::PlaceName(lines[0]), stack).first->second;
      }
    }
    return known->second;
  }

  const AnalysisContext& context_;
  const model::Trace& trace_;
  const bool lacks_calls_ = model::LeftOut(trace_.state, base::Detail::kOtherCalls);
  int64_t loop_start_ns_ = 0;
  int64_t loop_end_ns_ = 0;
  // By call: its stack, or else the latest stack before it on its thread.
  std::vector<uint32_t> nearest_stack_;
  absl::flat_hash_map<uint32_t, uint32_t> line_stacks_;  // the results of StackOfLine
  absl::flat_hash_map<std::string, uint32_t> stacks_by_line_;
  std::map<std::pair<uint32_t, uint32_t>, HostGaps> groups_;  // by path, or else by stack
};

}  // namespace

std::vector<Finding> FindHostBoundStalls(const AnalysisContext& context,
                                         const IdleAttribution& attribution, int64_t ceiling_ns) {
  ShortGapCollector short_gaps(context);
  HostGapGrouper grouper(context);
  ForEachGap(context.trace, attribution.unattributed,
             [&](const Gap& gap) { gap.IsShort() ? short_gaps.Add(gap) : grouper.Add(gap); });
  std::vector<Finding> findings;
  const int64_t gain_ns = std::min(short_gaps.total_ns(), ceiling_ns);
  // Short gaps that are too few for launch_bound are host gaps like the long ones.
  if (!short_gaps.IsLaunchBound()) {
    ForEachGap(context.trace, attribution.unattributed, [&](const Gap& gap) {
      if (gap.IsShort()) grouper.Add(gap);
    });
  } else if (context.IsWorthReporting(gain_ns)) {
    findings.push_back(short_gaps.MakeFinding(gain_ns));
  }
  grouper.Report(ceiling_ns, findings);
  return findings;
}

}  // namespace gpuscope::analysis
