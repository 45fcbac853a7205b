#include "tools/analysis/whatif/request.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/files.h"
#include "core/model/attribution.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/prediction/edits.h"
#include "tools/analysis/stalls/host_copies.h"
#include "tools/analysis/whatif/scope_selection.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;
using replay::TaskKind;

bool WaitsForGpu(const Pricer& pricer, const replay::Call& call) {
  const format::Shape* const copy = HostCopyOf(pricer, call);
  return !IsOnLaunchPath(call) || (copy != nullptr && model::IsPageableCopy(*copy));
}

// FILE:LINE, where the file is given by its path or by the end of that.
class LineSelection {
 public:
  static std::optional<LineSelection> Parse(const model::Trace& trace, absl::string_view text) {
    const size_t colon = text.rfind(':');
    uint32_t line = 0;
    if (colon == text.npos || !absl::SimpleAtoi(text.substr(colon + 1), &line)) return std::nullopt;
    return LineSelection(trace, absl::StripPrefix(text.substr(0, colon), "./"), line);
  }

  // Whether the line is in the call's stack, or begins a scope around the call.
  bool Holds(const replay::Call& call) const {
    return by_stack_[call.stack] || (call.scope != kNoRow && by_scope_[call.scope]);
  }

 private:
  LineSelection(const model::Trace& trace, absl::string_view file, uint32_t line)
      : by_stack_(trace.records.stacks.size()), by_scope_(trace.records.scopes.size()) {
    const format::Records& records = trace.records;
    const auto is_here = [&](const auto& place) {
      absl::string_view path = records.strings[place.file];
      absl::string_view typed = file;
      if (path.size() < typed.size()) std::swap(path, typed);
      return place.line == line && !typed.empty() && absl::ConsumeSuffix(&path, typed) &&
             (path.empty() || path.back() == '/');
    };
    for (uint32_t id = 1; id < by_stack_.size(); ++id)
      by_stack_[id] = is_here(records.stacks[id]) || by_stack_[records.stacks[id].caller];
    model::ForEachScopeParentsFirst(trace, [&](uint32_t row) {
      const uint32_t parent = trace.scope_parent[row];
      by_scope_[row] = is_here(records.sites[records.scopes[row].site]) ||
                       (parent != kNoRow && by_scope_[parent]);
    });
  }

  std::vector<bool> by_stack_, by_scope_;
};

void ListWaitLines(const Pricer& pricer, std::set<std::string>& names) {
  absl::flat_hash_set<std::pair<uint32_t, uint32_t>> seen;
  for (const replay::Call& call : pricer.graph.calls) {
    if (!WaitsForGpu(pricer, call) || names.size() >= kMaxCandidateNames ||
        !seen.emplace(call.stack, pricer.trace.PathOfScope(call.scope)).second) {
      continue;
    }
    const std::vector<model::SourceLine> lines =
        StackOrScopeLine(pricer.trace, call.stack, call.scope);
    if (!lines.empty() && !lines[0].file.empty())
      names.insert(absl::StrCat(base::BaseName(lines[0].file), ":", lines[0].line));
  }
}

template <class Accept>
std::vector<uint32_t> SteadyCalls(const replay::Graph& graph, RequestMatch& match, Accept accept) {
  std::vector<uint32_t> calls;
  for (uint32_t position = 0; position < graph.calls.size(); ++position) {
    const replay::Task& task = graph.tasks[graph.calls[position].task];
    if (!task.steady || !accept(graph.calls[position])) continue;
    calls.push_back(position);
    match.changed += task.weight;
  }
  return calls;
}

// The call as a whole, since its first task ends where it begins to block.
bool IsInside(const replay::Graph& graph, const ScopeSelection& scope, const replay::Call& call) {
  replay::Task whole = graph.tasks[call.task];
  whole.duration_ns = call.duration_ns;
  return scope.RunOf(whole) >= 0;
}

replay::Edit RemoveWaitsIn(const Pricer& pricer, const EditRequest& request,
                           const ScopeSelection& scope, RequestMatch& match) {
  const std::optional<LineSelection> line =
      scope.empty() ? LineSelection::Parse(pricer.trace, request.name) : std::nullopt;
  const std::vector<uint32_t> calls =
      SteadyCalls(pricer.graph, match, [&](const replay::Call& call) {
        return WaitsForGpu(pricer, call) &&
               (line ? line->Holds(call) : IsInside(pricer.graph, scope, call));
      });
  match.is_known |= !calls.empty();
  if (!match.is_known) ListWaitLines(pricer, match.candidates);
  return RemoveWaits(pricer, calls);
}

replay::Edit ScaleHostCode(const replay::Graph& graph, double factor, const ScopeSelection& scope,
                           RequestMatch& match) {
  replay::Edit edit;
  for (uint32_t index = 0; index < graph.tasks.size(); ++index) {
    const replay::Task& task = graph.tasks[index];
    if (task.kind != TaskKind::kHostCode || !task.steady) continue;
    const auto ns = static_cast<double>(scope.NsOf(task));
    if (ns == 0) continue;
    edit.Resize(
        graph, index,
        replay::ByOutlook::Always(static_cast<double>(task.duration_ns) + ns * (factor - 1)));
    match.changed += task.weight;
  }
  return edit;
}

// A graph cannot hold a wait, nor the long host code of a scope that launches nothing. So a run of
// the scope becomes one graph for each part between those.
replay::Edit ReplayScopeAsGraph(const Pricer& pricer, const ScopeSelection& scope,
                                RequestMatch& match) {
  const replay::Graph& graph = pricer.graph;
  const absl::flat_hash_set<uint32_t> launching = LaunchingScopes(pricer);
  replay::Edit edit;
  for (const replay::Thread& thread : graph.threads) {
    uint32_t begin = thread.begin;
    int64_t run = -1;
    double launches = 0;
    bool has_launch = false;
    const auto close = [&](uint32_t end, uint32_t next) {
      if (std::exchange(has_launch, false)) ReplayAsGraph(graph, begin, end, edit);
      match.changed += std::exchange(launches, 0);
      begin = next;
    };
    for (uint32_t index = thread.begin; index < thread.end; ++index) {
      const replay::Task& task = graph.tasks[index];
      if (task.kind == TaskKind::kJoin) continue;
      const int64_t own_run = task.steady ? scope.RunOf(task) : -1;
      if (std::exchange(run, own_run) != own_run) close(index, index);
      const replay::Call* const call = task.call == kNoRow ? nullptr : &graph.calls[task.call];
      const bool is_own_work = task.duration_ns > kMaxDispatchNs && !launching.contains(task.scope);
      if (run < 0 || is_own_work || task.kind == TaskKind::kHandOver ||
          (call != nullptr && !IsOnLaunchPath(*call) &&
           call->wait_kind != replay::WaitKind::kBlockingLaunch)) {
        close(index, index + 1);
      } else if (call != nullptr && call->operations > 0) {
        has_launch = true;
        launches += task.weight;
      }
    }
    close(thread.end, thread.end);
  }
  AddCostOfGraphs(graph, edit);
  return edit;
}

replay::Edit OverlapIn(const Pricer& pricer, const ScopeSelection& scope, RequestMatch& match) {
  RequestMatch launches;
  replay::Edit edit =
      OverlapTransfers(pricer, SteadyCalls(pricer.graph, launches, [&](const replay::Call& call) {
                         return call.operations > 0 && IsInside(pricer.graph, scope, call);
                       }));
  for (const uint32_t task : edit.moved) match.changed += pricer.graph.tasks[task].weight;
  return edit;
}

// 3 if `typed` is the whole name, 2 if it is a word of the name, 1 if it is any other part, else 0.
int Closeness(absl::string_view name, absl::string_view typed) {
  const auto is_letter = [&](size_t at) {
    return at < name.size() && (absl::ascii_isalnum(name[at]) || name[at] == '_');
  };
  int closeness = name == typed ? 3 : 0;
  for (size_t at = name.find(typed); at != name.npos && closeness < 2;
       at = name.find(typed, at + 1))
    closeness = is_letter(at - 1) || is_letter(at + typed.size()) ? 1 : 2;
  return closeness;
}

replay::Edit ScaleKernels(const Pricer& pricer, const EditRequest& request, RequestMatch& match) {
  const format::Records& records = pricer.trace.records;
  std::vector<int> by_shape(records.shapes.size());
  absl::flat_hash_map<uint32_t, int> by_name;
  std::vector<std::pair<int, std::string>> names;
  for (uint32_t id = 0; id < by_shape.size(); ++id) {
    const format::Shape& shape = records.shapes[id];
    const bool is_kernel = shape.kind == pb::OPERATION_KERNEL;
    if (const auto known = by_name.find(shape.name); is_kernel && known != by_name.end()) {
      by_shape[id] = known->second;
      continue;
    }
    if (is_kernel && shape.name == 0) continue;
    std::string name = model::OperationName(records, shape);
    by_shape[id] = records.strings[shape.name] == request.name ? 3 : Closeness(name, request.name);
    if (is_kernel) by_name[shape.name] = by_shape[id];
    if (names.size() < kMaxCandidateNames || by_shape[id] > 0)
      names.emplace_back(by_shape[id], std::move(name));
  }
  const int closest = by_shape.empty() ? 0 : *absl::c_max_element(by_shape);
  for (auto& [closeness, name] : names) {
    std::set<std::string>& list =
        closest > 0 && closeness == closest ? match.kernels : match.candidates;
    if (list.size() < kMaxCandidateNames) list.insert(std::move(name));
  }
  replay::Edit edit;
  if (closest == 0) return edit;
  match.is_known = true;
  for (uint32_t index = 0; index < pricer.graph.tasks.size(); ++index) {
    const replay::Task& task = pricer.graph.tasks[index];
    if (task.kind != TaskKind::kOperation || !task.steady ||
        by_shape[records.operations[task.operation].shape] != closest)
      continue;
    edit.Scale(index, replay::ByOutlook::Always(request.factor));
    match.changed += task.weight;
  }
  return edit;
}

}  // namespace

replay::Edit ResolveRequest(const Pricer& pricer, const EditRequest& request, RequestMatch& match) {
  using Kind = EditRequest::Kind;
  if (request.kind == Kind::kScaleKernel) return ScaleKernels(pricer, request, match);
  const ScopeSelection scope(pricer.trace, request.name);
  match.is_known |= !scope.empty();
  replay::Edit edit =
      request.kind == Kind::kRemoveWait  ? RemoveWaitsIn(pricer, request, scope, match)
      : request.kind == Kind::kScaleHost ? ScaleHostCode(pricer.graph, request.factor, scope, match)
      : request.kind == Kind::kGraph     ? ReplayScopeAsGraph(pricer, scope, match)
                                         : OverlapIn(pricer, scope, match);
  if (!match.is_known)
    ListScopeNames(pricer.trace, absl::StrContains(request.name, '/'), match.candidates);
  return edit;
}

}  // namespace gpuscope::analysis
