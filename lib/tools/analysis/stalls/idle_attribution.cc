#include "tools/analysis/stalls/idle_attribution.h"

#include <algorithm>
#include <functional>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/base/tally.h"
#include "core/model/interval_set.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// Keeps one thread's credit, while advancing through the thread's calls in time order.
class CreditAccount {
 public:
  CreditAccount(const AnalysisContext& context, uint32_t thread, const model::IntervalSet& busy)
      : context_(context), busy_(busy) {
    const std::vector<format::Call>& calls = context.trace.records.calls;
    const auto first_where = [&](auto test) {
      return static_cast<uint32_t>(absl::c_partition_point(calls, test) - calls.begin());
    };
    next_ = first_where([&](const format::Call& call) { return call.thread < thread; });
    end_ = first_where([&](const format::Call& call) { return call.thread <= thread; });
    for (uint32_t call = next_; call < end_ && !ever_blocks_; ++call) {
      ever_blocks_ = context.idle.call_blocks[call];
    }
    if (ever_blocks_) credit_ns_ = OpeningCredit();
  }

  bool ever_blocks() const { return ever_blocks_; }
  // The call that the credit belongs to. It is kNoRow while the thread has only its opening credit.
  uint32_t owner() const { return owner_; }

  // Spends credit on `piece`, and returns the amount spent. Pieces must come in time order.
  int64_t Spend(const IdlePiece& piece) {
    const std::vector<format::Call>& calls = context_.trace.records.calls;
    for (; next_ < end_ && calls[next_].start_ns <= piece.start_ns; ++next_) AdvancePast(next_);
    const int64_t spent_ns = std::min(credit_ns_, piece.duration_ns);
    credit_ns_ -= spent_ns;
    return spent_ns;
  }

 private:
  // The time for which the device was busy during `call`. Any part of the call before the cut
  // counts in full, because the work that it waited for then is not in the trace.
  int64_t CreditOf(const format::Call& call) const {
    const int64_t from_ns = std::clamp(CutTimeNs(), call.start_ns, call.end_ns());
    return from_ns - call.start_ns + busy_.Within({from_ns, call.end_ns() - from_ns});
  }

  // The time before which the program's calls are missing: where recording began, or where --from
  // cut the trace. It is 0 for another profiler's uncut trace, which does not say when recording
  // began.
  int64_t CutTimeNs() const {
    const model::Trace& trace = context_.trace;
    return trace.window.from_ns >= trace.state.start_ns() ? trace.window.from_ns : 0;
  }

  // The credit that the thread starts with. A trace that begins between two of a loop's blocking
  // calls lacks the first, and the idle time that this call caused would be reported as a slow
  // host. So the thread starts with the largest credit that any of its blocking calls earns. Idle
  // time that this covers is charged to no finding.
  //
  // There is no opening credit in these cases:
  // - The trace is from another profiler, and --from has not cut it.
  // - The time from the cut to the first blocking call is over twice the longest that the thread
  //   later goes on making calls without blocking. The trace then begins in another phase, such as
  //   start-up, and not in the middle of the loop.
  int64_t OpeningCredit() const {
    if (CutTimeNs() == 0) return 0;
    const std::vector<format::Call>& calls = context_.trace.records.calls;
    int64_t first_block_start_ns = INT64_MAX;
    int64_t last_block_end_ns = INT64_MAX;
    int64_t longest_unblocked_ns = 0;
    int64_t max_credit_ns = 0;
    for (uint32_t row = next_; row < end_; ++row) {
      const format::Call& call = calls[row];
      longest_unblocked_ns = std::max(longest_unblocked_ns,
                                      call.start_ns - std::min(last_block_end_ns, call.start_ns));
      if (!context_.idle.call_blocks[row]) continue;
      first_block_start_ns = std::min(first_block_start_ns, call.start_ns);
      last_block_end_ns = call.end_ns();
      max_credit_ns = std::max(max_credit_ns, CreditOf(call));
    }
    const bool begins_mid_loop = (first_block_start_ns - CutTimeNs()) / 2 <= longest_unblocked_ns;
    return begins_mid_loop ? max_credit_ns : 0;
  }

  // Advances past `call`. A blocking call takes over the thread's credit, and adds its own. It
  // keeps the unspent credit of the previous blocking call only if both are in the same step, as
  // with a cudaDeviceSynchronize followed by a cudaStreamSynchronize that returns at once.
  // Calls outside steps have no such boundary, and their credit would pile up without limit. So
  // there the credit is kept only if the thread launched nothing between the two calls.
  void AdvancePast(uint32_t call) {
    const cuda_api::CallRole role = context_.call_role[call];
    launched_ |= role == cuda_api::CallRole::kLaunch || role == cuda_api::CallRole::kLaunchGraph;
    if (!context_.idle.call_blocks[call]) return;
    const std::vector<uint32_t>& step = context_.steps.call_step;
    const bool inherits =
        owner_ != kNoRow && step[owner_] == step[call] && (step[call] != kNoRow || !launched_);
    if (!inherits) credit_ns_ = 0;
    base::Accumulate(credit_ns_, CreditOf(context_.trace.records.calls[call]));
    owner_ = call;
    launched_ = false;
  }

  const AnalysisContext& context_;
  const model::IntervalSet& busy_;
  uint32_t next_ = 0;  // the thread's remaining calls are the rows from here to `end_`
  uint32_t end_ = 0;
  bool ever_blocks_ = false;
  uint32_t owner_ = kNoRow;  // the latest blocking call
  bool launched_ = false;    // since that call
  int64_t credit_ns_ = 0;
};

}  // namespace

IdleAttribution AttributeIdleTime(const AnalysisContext& context, uint32_t device) {
  const model::Trace& trace = context.trace;
  const model::IntervalSet& busy = context.BusyTime(device);
  absl::flat_hash_map<uint32_t, CreditAccount> accounts;  // by thread
  const auto account_of = [&](uint32_t thread) {
    return &accounts.try_emplace(thread, context, thread, busy).first->second;
  };
  IdleAttribution attribution;
  for (IdlePiece piece : context.idle.pieces.at(device)) {
    const bool is_steady = context.steps.IsSteady(piece.start_ns) &&
                           !context.steps.IsWaitingForWork(piece.start_ns + piece.duration_ns / 2);
    if (piece.cause == IdleCause::kBlockingCall || piece.cause == IdleCause::kAllocation) {
      if (is_steady)
        attribution.by_call[piece.call].Add(&AttributedIdle::during_call_ns, piece.start_ns,
                                            piece.duration_ns);
    }
    if (piece.cause != IdleCause::kLaunching && piece.cause != IdleCause::kHostCode) continue;
    const uint32_t launch = trace.operation_call[piece.operation];
    CreditAccount* account = account_of(trace.records.calls[launch].thread);
    // A thread that never blocks, such as that of PyTorch's backward pass, is paced by the thread
    // that runs the step, so it spends that thread's credit.
    if (const uint32_t step = context.steps.call_step[launch];
        step != kNoRow && context.steps.origin.IsMarked() && !account->ever_blocks()) {
      account = account_of(context.steps.all[step].thread);
    }
    // Idle time in warm-up, or with no work, uses up credit too, but is charged to no call.
    const int64_t spent_ns = account->Spend(piece);
    if (!is_steady) continue;
    if (spent_ns > 0 && account->owner() != kNoRow)
      attribution.by_call[account->owner()].Add(&AttributedIdle::after_call_ns, piece.start_ns,
                                                spent_ns);
    piece.start_ns += spent_ns;
    piece.duration_ns -= spent_ns;
    if (piece.duration_ns > 0) attribution.unattributed.Add(piece);
  }
  return attribution;
}

int64_t RecurringNs(std::vector<int64_t> costs_ns) {
  absl::c_sort(costs_ns, std::greater<>());
  size_t first = 0;
  while (first + 1 < costs_ns.size() && costs_ns[first] / 10 > costs_ns[first + 1]) ++first;
  if (first + 1 >= costs_ns.size()) return 0;
  int64_t total_ns = 0;
  for (size_t i = first; i < costs_ns.size(); ++i) base::Accumulate(total_ns, costs_ns[i]);
  return total_ns;
}

}  // namespace gpuscope::analysis
