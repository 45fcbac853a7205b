#include "core/model/autograd.h"

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/tally.h"
#include "core/model/attribution.h"
#include "core/model/sorting.h"

namespace gpuscope::model {
namespace {

enum class BackwardRole : uint8_t {
  kNone,
  kNode,    // the engine runs one node of the autograd graph
  kCaller,  // the user's own scope, with a name such as "backward" or "fwd_bwd"
};

BackwardRole BackwardRoleOf(absl::string_view name, bool is_operator) {
  if (absl::StartsWith(name, "autograd::engine::") || absl::StartsWith(name, "torch::autograd::")) {
    return BackwardRole::kNode;
  }
  // Before PyTorch 1.10, a node has only its own name, such as "MmBackward".
  if (is_operator || absl::StrContains(name, ", seq = ")) {
    return absl::StrContains(name, "Backward") ? BackwardRole::kNode : BackwardRole::kNone;
  }
  const std::string lower = absl::AsciiStrToLower(name);
  return absl::StrContains(lower, "backward") || absl::StrContains(lower, "bwd")
             ? BackwardRole::kCaller
             : BackwardRole::kNone;
}

class AutogradLinker {
 public:
  explicit AutogradLinker(Trace& trace) : trace_(trace), records_(trace.records) {}

  void Run() {
    ListThreads();
    if (threads_.size() < 2) return;
    for (uint32_t site = 0; site < records_.sites.size(); ++site) {
      roles_.push_back(BackwardRoleOf(records_.strings[records_.sites[site].name],
                                      records_.sites[site].role == pb::SITE_OPERATOR));
    }
    const bool recognised = RecogniseWorkers();
    if (!recognised && !absl::c_linear_search(roles_, BackwardRole::kCaller)) return;
    CountLaunches();
    ChooseCandidates();
    for (const auto& [id, thread] : threads_) {
      if (recognised ? thread.is_worker : LaunchesOnlyForBackward(thread)) Link(id, thread);
    }
  }

 private:
  struct Thread {
    uint32_t first_scope = 0, end_scope = 0, first_call = 0, end_call = 0;
    int64_t first_ns = INT64_MAX;
    int64_t last_ns = 0;
    bool is_worker = false;
    absl::btree_map<uint32_t, uint64_t> kernels;  // by device
    uint32_t device = 0;                          // the one with the most
  };

  struct Caller {
    uint32_t thread = 0;
    uint32_t scope = kNoRow;
    bool in_backward_scope = false;
  };

  void ListThreads() {
    const auto add = [&](const auto& rows, uint32_t Thread::*first_row, uint32_t Thread::*end_row) {
      sorting::ForEachThreadRun(rows, [&](uint32_t first, uint32_t end) {
        Thread& thread = threads_[rows[first].thread];
        thread.*first_row = first;
        thread.*end_row = end;
        thread.first_ns = std::min(thread.first_ns, rows[first].start_ns);
        thread.last_ns = std::max(thread.last_ns, rows[end - 1].end_ns());
      });
    };
    add(records_.scopes, &Thread::first_scope, &Thread::end_scope);
    add(records_.calls, &Thread::first_call, &Thread::end_call);
  }

  // The caller runs the nodes of CPU tensors itself, so a few nodes do not make a worker.
  bool MostlyRunsNodes(const Thread& thread) const {
    int64_t node_ns = 0;
    int64_t other_ns = 0;
    for (uint32_t row = thread.first_scope; row < thread.end_scope; ++row) {
      if (trace_.scope_around[row] != kNoRow) continue;
      const format::Scope& scope = records_.scopes[row];
      base::Accumulate(roles_[scope.site] == BackwardRole::kNode ? node_ns : other_ns,
                       scope.duration_ns);
    }
    return node_ns > other_ns;
  }

  bool RecogniseWorkers() {
    for (const format::Thread& named : records_.threads) {
      const auto found = threads_.find(named.thread);
      if (found != threads_.end() && IsAutogradThreadName(records_.strings[named.name])) {
        found->second.is_worker = true;
      }
    }
    const bool has_nodes = absl::c_linear_search(roles_, BackwardRole::kNode);
    bool any = false;
    for (auto& [id, thread] : threads_) {
      thread.is_worker |= has_nodes && !IsMain(id) && MostlyRunsNodes(thread);
      any |= thread.is_worker;
    }
    return any;
  }

  bool IsMain(uint32_t thread) const { return thread == trace_.state.process().pid(); }

  void CountLaunches() {
    launches_.resize(records_.calls.size());
    for (size_t row = 0; row < records_.operations.size(); ++row) {
      const uint32_t call = trace_.operation_call[row];
      if (call == kNoRow) continue;
      launches_[call] = true;
      const format::Shape& shape = trace_.ShapeOf(records_.operations[row]);
      if (shape.kind != pb::OPERATION_KERNEL) continue;
      ++threads_[records_.calls[call].thread].kernels[shape.device];
    }
    for (auto& [id, thread] : threads_) thread.device = base::KeyOfLargest(thread.kernels);
  }

  // Only the busiest threads can be callers, so that the time stays linear in the trace.
  void ChooseCandidates() {
    constexpr size_t kMaxCandidates = 32;
    for (const auto& entry : threads_) {
      if (!entry.second.is_worker) candidates_.push_back(&entry);
    }
    const auto weight = [&](const Threads::value_type* entry) {
      const Thread& thread = entry->second;
      return std::pair(IsMain(entry->first), uint64_t{thread.end_scope - thread.first_scope} +
                                                 (thread.end_call - thread.first_call));
    };
    absl::c_stable_sort(candidates_, [&](auto* a, auto* b) { return weight(a) > weight(b); });
    candidates_.resize(std::min(candidates_.size(), kMaxCandidates));
  }

  // Where `thread` is at that time, leaving out any nodes that it runs itself.
  Caller PlaceOf(uint32_t thread, int64_t time_ns) const {
    Caller place{thread, InnermostScope(trace_, thread, time_ns)};
    for (uint32_t row = place.scope; row != kNoRow; row = trace_.scope_around[row]) {
      const BackwardRole role = roles_[records_.scopes[row].site];
      if (role == BackwardRole::kNode) place = {thread, trace_.scope_around[row]};
      place.in_backward_scope |= role == BackwardRole::kCaller;
    }
    return place;
  }

  // A forward pass has about half as many kernels as its backward pass, whereas a thread that
  // prepares inputs has a few.
  static bool CouldHaveRunForward(const Thread& thread, const Thread& worker) {
    constexpr uint64_t kMaxBackwardKernelsForEach = 16;
    const auto forward = thread.kernels.find(worker.device);
    const auto backward = worker.kernels.find(worker.device);
    return forward != thread.kernels.end() && backward != worker.kernels.end() &&
           forward->second * kMaxBackwardKernelsForEach >= backward->second;
  }

  // The thread with the best evidence, or nothing if two are alike.
  std::optional<Caller> CallerAt(const Thread& worker, int64_t time_ns) const {
    std::optional<Caller> best;
    std::optional<std::tuple<bool, bool, bool>> best_evidence;
    for (const auto* candidate : candidates_) {
      const auto& [id, thread] = *candidate;
      if (&thread == &worker) continue;
      const Caller place = PlaceOf(id, time_ns);
      const bool launches = !thread.kernels.empty();
      const bool is_at_work = launches && thread.first_ns <= time_ns && time_ns <= thread.last_ns;
      if (place.scope == kNoRow && !is_at_work && !IsMain(id)) continue;
      const std::tuple evidence(place.in_backward_scope, CouldHaveRunForward(thread, worker),
                                launches);
      if (evidence == best_evidence) {
        best.reset();
      } else if (evidence > best_evidence) {
        best = place;
        best_evidence = evidence;
      }
    }
    return best;
  }

  // Older releases of PyTorch do not name their threads, and operators are not always recorded.
  bool LaunchesOnlyForBackward(const Thread& thread) const {
    if (thread.first_scope != thread.end_scope || thread.kernels.empty()) return false;
    for (uint32_t row = thread.first_call; row < thread.end_call; ++row) {
      if (!launches_[row]) continue;
      const std::optional<Caller> caller = CallerAt(thread, MiddleNs(records_.calls[row]));
      if (!caller || !caller->in_backward_scope) return false;
    }
    return true;
  }

  void Link(uint32_t id, const Thread& worker) {
    if (trace_.autograd_threads.empty()) {
      trace_.call_caller.reserve(records_.calls.size());
      for (const format::Call& call : records_.calls) trace_.call_caller.push_back(call.thread);
    }
    trace_.autograd_threads.push_back(id);
    std::vector<uint32_t> scope_caller(worker.end_scope - worker.first_scope, id);
    const auto caller_of = [&](uint32_t scope) -> uint32_t& {
      return scope_caller[scope - worker.first_scope];
    };
    for (uint32_t row = worker.first_scope; row < worker.end_scope; ++row) {
      const format::Scope& scope = records_.scopes[row];
      if (scope.kind == pb::SCOPE_RANGE) continue;
      uint32_t& parent = trace_.scope_parent[row];
      if (parent != kNoRow) {
        caller_of(row) = caller_of(parent);
      } else if (const std::optional<Caller> caller = CallerAt(worker, scope.start_ns)) {
        caller_of(row) = caller->thread;
        parent = caller->scope;
        while (parent != kNoRow && OpenUntilNs(records_.scopes[parent]) < OpenUntilNs(scope)) {
          parent = trace_.scope_around[parent];
        }
      }
    }
    for (uint32_t row = worker.first_call; row < worker.end_call; ++row) {
      uint32_t& scope = trace_.call_scope[row];
      if (scope != kNoRow) {
        trace_.call_caller[row] = caller_of(scope);
      } else if (const auto caller = CallerAt(worker, MiddleNs(records_.calls[row]))) {
        trace_.call_caller[row] = caller->thread;
        scope = caller->scope;
      }
    }
  }

  using Threads = absl::btree_map<uint32_t, Thread>;

  Trace& trace_;
  const format::Records& records_;
  Threads threads_;
  std::vector<BackwardRole> roles_;  // by site
  std::vector<bool> launches_;       // by call
  std::vector<const Threads::value_type*> candidates_;
};

}  // namespace

bool IsAutogradThreadName(absl::string_view name) { return absl::StartsWith(name, "pt_autograd"); }

void LinkAutogradThreads(Trace& trace) { AutogradLinker(trace).Run(); }

}  // namespace gpuscope::model
