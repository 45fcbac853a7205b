#include "tools/analysis/serving/request_log.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/attribution.h"
#include "core/model/left_out.h"
#include "core/model/scope_work.h"
#include "tools/analysis/intervals.h"
#include "tools/analysis/serving/request_ids.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

enum class RequestStage : uint8_t { kOther, kQueue, kPrefill, kToken };

RequestStage StageOf(const format::Records& records, const format::Scope& scope) {
  const absl::string_view name = records.strings[records.sites[scope.site].name];
  if (scope.kind == pb::SCOPE_MARK)
    return ContainsAny(name, {"token"}) ? RequestStage::kToken : RequestStage::kOther;
  if (ContainsAny(name, {"queue", "waiting", "pending"}) &&
      !ContainsAny(name, {"enqueue", "dequeue"}))
    return RequestStage::kQueue;
  return NamesPrefill(name) ? RequestStage::kPrefill : RequestStage::kOther;
}

// By call: when the host learns that the call's work is done, or 0. That is at the next sync of the
// step, or at the wait for its next event, which an overlapping scheduler makes a step later.
std::vector<int64_t> TimesOfDelivery(const AnalysisContext& context) {
  const std::vector<format::Call>& calls = context.trace.records.calls;
  absl::flat_hash_map<uint64_t, int64_t> awaited_ns;  // by the correlation of an event's record
  for (const model::Wait& wait : context.trace.waits) {
    if (wait.call == kNoRow || context.call_role[wait.call] != cuda_api::CallRole::kSync ||
        wait.recorded_correlation == 0)
      continue;
    int64_t& end_ns = awaited_ns.try_emplace(wait.recorded_correlation, INT64_MAX).first->second;
    end_ns = std::min(end_ns, calls[wait.call].end_ns());
  }
  std::vector<int64_t> times_ns(calls.size());
  int64_t next_ns = 0;
  for (size_t row = calls.size(); row-- > 0;) {
    if (row + 1 < calls.size() &&
        (calls[row].thread != calls[row + 1].thread ||
         context.steps.call_step[row] != context.steps.call_step[row + 1]))
      next_ns = 0;
    if (const auto wait = awaited_ns.find(calls[row].correlation); wait != awaited_ns.end()) {
      next_ns = wait->second;
    } else if (context.call_role[row] == cuda_api::CallRole::kSync ||
               (next_ns == 0 && context.idle.call_blocks[row])) {
      next_ns = calls[row].end_ns();
    }
    times_ns[row] = next_ns;
  }
  return times_ns;
}

// What one scope launched for its requests in one step.
struct RequestWork {
  int64_t launch_ns = INT64_MAX;
  int64_t end_ns = 0;  // on the GPU
  uint32_t last_call = 0;
  bool runs_kernels = false;
  bool downloads = false;
};

class RequestFollower {
 public:
  explicit RequestFollower(const AnalysisContext& context)
      : context_(context), trace_(context.trace), records_(context.trace.records) {}

  std::vector<TracedRequest> Follow() && {
    std::vector<uint32_t> rows = ScopesWithIds();
    if (rows.empty()) return {};
    FindWork(rows);
    absl::c_stable_sort(rows, [&](uint32_t a, uint32_t b) {
      return records_.scopes[a].start_ns < records_.scopes[b].start_ns;
    });
    for (const uint32_t row : rows) {
      for (std::string& id : RequestIdsOf(records_, records_.scopes[row])) Add(std::move(id), row);
    }
    std::vector<TracedRequest> requests;
    requests.reserve(open_.size());
    for (Followed& one : open_) requests.push_back(Finish(one));
    return requests;
  }

 private:
  struct Followed {
    TracedRequest request;
    bool has_span = false;  // a range or a scope covers its whole life
    int64_t first_launch_ns = INT64_MAX;
    std::vector<std::pair<int64_t, uint32_t>> tokens;  // time and step
    std::vector<int64_t> marked_tokens_ns;
  };

  std::vector<uint32_t> ScopesWithIds() const {
    std::vector<uint32_t> rows;
    absl::flat_hash_map<std::tuple<uint32_t, uint32_t, uint8_t>, bool> is_id;
    for (uint32_t row = 0; row < records_.scopes.size(); ++row) {
      const format::Scope& scope = records_.scopes[row];
      const auto names_requests = [&](const format::Argument& argument) {
        const auto [known, is_new] = is_id.try_emplace({scope.site, argument.key, argument.type});
        if (is_new) known->second = NamesRequests(records_, scope, argument);
        return known->second;
      };
      if (scope.state != pb::SCOPE_UNCLOSED &&
          absl::c_any_of(model::ArgumentsOf(records_, scope), names_requests))
        rows.push_back(row);
    }
    return rows;
  }

  // By thread: its ranges with ids, if it serves them one at a time.
  absl::flat_hash_map<uint32_t, std::vector<uint32_t>> RangesServedAlone(
      const std::vector<uint32_t>& rows) const {
    absl::flat_hash_map<uint32_t, std::vector<uint32_t>> by_thread;
    for (const uint32_t row : rows) {
      const format::Scope& scope = records_.scopes[row];
      if (scope.kind == pb::SCOPE_RANGE && StageOf(records_, scope) != RequestStage::kQueue)
        by_thread[scope.thread].push_back(row);
    }
    const auto overlap = [&](uint32_t a, uint32_t b) {
      return records_.scopes[a].end_ns() > records_.scopes[b].start_ns;
    };
    absl::erase_if(by_thread, [&](const auto& ranges) {
      return absl::c_adjacent_find(ranges.second, overlap) != ranges.second.end();
    });
    return by_thread;
  }

  void FindWork(const std::vector<uint32_t>& rows) {
    std::vector<uint32_t> with_ids(records_.scopes.size(), kNoRow);  // the innermost around each
    for (const uint32_t row : rows) with_ids[row] = row;
    model::ForEachScopeParentsFirst(trace_, [&](uint32_t row) {
      if (with_ids[row] == kNoRow && trace_.scope_parent[row] != kNoRow)
        with_ids[row] = with_ids[trace_.scope_parent[row]];
    });
    const auto ranges = RangesServedAlone(rows);
    const auto owner_of = [&](uint32_t call) {
      const uint32_t scope = trace_.call_scope[call];
      if (scope != kNoRow && with_ids[scope] != kNoRow) return with_ids[scope];
      const auto own = ranges.find(trace_.CallerOf(call));
      if (own == ranges.end()) return kNoRow;
      const int64_t time_ns = records_.calls[call].start_ns;
      const auto range = absl::c_partition_point(
          own->second, [&](uint32_t row) { return records_.scopes[row].end_ns() <= time_ns; });
      const bool is_open =
          range != own->second.end() && records_.scopes[*range].start_ns <= time_ns;
      return is_open ? *range : kNoRow;
    };
    for (size_t row = 0; row < records_.operations.size(); ++row) {
      const uint32_t call = trace_.operation_call[row];
      const uint32_t owner = call == kNoRow ? kNoRow : owner_of(call);
      if (owner == kNoRow) continue;
      const format::Shape& shape = trace_.ShapeOf(records_.operations[row]);
      RequestWork& work = work_[{owner, context_.steps.call_step[call]}];
      work.launch_ns = std::min(work.launch_ns, records_.calls[call].start_ns);
      work.end_ns = std::max(work.end_ns, records_.operations[row].end_ns());
      work.last_call = std::max(work.last_call, call);
      work.runs_kernels |= model::RunsKernels(shape);
      work.downloads |= shape.kind == pb::OPERATION_MEMCPY && shape.direction == pb::COPY_DTOH;
    }
    delivery_ns_ = TimesOfDelivery(context_);
  }

  Followed& Find(std::string id, uint32_t row) {
    const format::Scope& scope = records_.scopes[row];
    const auto [known, is_new] = latest_.try_emplace(id, open_.size());
    if (!is_new) {
      const Followed& earlier = open_[known->second];
      const bool is_reused = earlier.has_span && scope.start_ns >= earlier.request.life.end_ns() &&
                             scope.site == records_.scopes[earlier.request.scope].site;
      if (!is_reused) return open_[known->second];
      known->second = open_.size();
    }
    TracedRequest& request = open_.emplace_back().request;
    request.id = std::move(id);
    request.scope = row;
    request.life = scope;
    return open_.back();
  }

  void Add(std::string id, uint32_t row) {
    const format::Scope& scope = records_.scopes[row];
    Followed& one = Find(std::move(id), row);
    TracedRequest& request = one.request;
    const RequestStage stage = StageOf(records_, scope);
    const absl::string_view name = records_.strings[records_.sites[scope.site].name];
    if (!one.has_span && stage == RequestStage::kOther &&
        (scope.kind == pb::SCOPE_RANGE || ContainsAny(name, {"request"}))) {
      one.has_span = true;
      request.scope = row;
    }
    request.life = Between(request.life.start_ns, std::max(request.life.end_ns(), scope.end_ns()));
    request.has_start &= scope.start_ns > trace_.window.from_ns;
    request.has_end &= scope.state != pb::SCOPE_OPEN;
    if (stage == RequestStage::kToken) one.marked_tokens_ns.push_back(scope.start_ns);
    if (stage == RequestStage::kQueue)
      request.queued_ns = request.queued_ns.value_or(0) + scope.duration_ns;
    for (auto at = work_.lower_bound({row, 0}); at != work_.end() && at->first.first == row; ++at) {
      const RequestWork& work = at->second;
      one.first_launch_ns = std::min(one.first_launch_ns, work.launch_ns);
      const int64_t delivery_ns = delivery_ns_[work.last_call];
      // A prefill gives a token only if it reads one back.
      const bool reads_back =
          work.downloads || (work.end_ns <= delivery_ns && delivery_ns <= scope.end_ns());
      if (work.runs_kernels && (stage != RequestStage::kPrefill || reads_back))
        one.tokens.emplace_back(std::max(work.end_ns, delivery_ns), at->first.second);
    }
  }

  TracedRequest Finish(Followed& one) const {
    TracedRequest& request = one.request;
    absl::c_sort(one.tokens);
    for (size_t i = 0; i < one.tokens.size(); ++i) {
      const auto [time_ns, step] = one.tokens[i];
      // All that a step does for a request is one token.
      if (i + 1 == one.tokens.size() || step == kNoRow || one.tokens[i + 1].second != step)
        request.tokens_ns.push_back(time_ns);
    }
    if (!one.marked_tokens_ns.empty()) request.tokens_ns = std::move(one.marked_tokens_ns);
    if (one.has_span) {
      if (!request.queued_ns && one.first_launch_ns != INT64_MAX)
        request.queued_ns = Between(request.life.start_ns, one.first_launch_ns).duration_ns;
    } else {
      // Only a range shows that a request did not begin before a snapshot, or go on after it.
      if (trace_.state.has_snapshot()) request.has_start = request.has_end = false;
      if (!request.tokens_ns.empty())
        request.life = Between(request.life.start_ns,
                               std::max(request.life.end_ns(), request.tokens_ns.back()));
    }
    if (!request.has_start) request.queued_ns.reset();
    return std::move(request);
  }

  const AnalysisContext& context_;
  const model::Trace& trace_;
  const format::Records& records_;
  absl::btree_map<std::pair<uint32_t, uint32_t>, RequestWork> work_;  // by scope and step
  std::vector<int64_t> delivery_ns_;
  std::vector<Followed> open_;
  absl::flat_hash_map<std::string, size_t> latest_;  // by id: a position in `open_`
};

}  // namespace

std::vector<TracedRequest> FollowRequests(const AnalysisContext& context) {
  return RequestFollower(context).Follow();
}

}  // namespace gpuscope::analysis
