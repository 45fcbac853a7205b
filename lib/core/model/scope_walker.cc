#include "core/model/scope_walker.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/model/attribution.h"

namespace gpuscope::model {
namespace {

// By scope: whether it crosses another of the library's scopes, or ends on another thread. Empty if
// none does.
std::vector<bool> FindSuspendedRuns(const format::Records& records) {
  std::vector<bool> suspended;
  const auto mark = [&](const format::Scope& scope) {
    suspended.resize(records.scopes.size());
    suspended[&scope - records.scopes.data()] = true;
  };
  std::vector<const format::Scope*> open;  // each contains the next
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> crossed_ends_ns;
  uint32_t thread = 0;
  for (const format::Scope& scope : records.scopes) {
    // Unlike NVTX's and those of other profilers, the library's scopes have a source line.
    if (records.sites[scope.site].file == 0) continue;
    if (EndsOnAnotherThread(scope)) mark(scope);
    if (!CanHaveChildren(scope)) continue;
    if (std::exchange(thread, scope.thread) != scope.thread) {
      open.clear();
      crossed_ends_ns = {};
    }
    const int64_t until_ns = OpenUntilNs(scope);
    for (; !open.empty() && OpenUntilNs(*open.back()) < until_ns; open.pop_back()) {
      if (open.back()->end_ns() <= scope.start_ns) continue;
      mark(*open.back());
      crossed_ends_ns.push(open.back()->end_ns());
    }
    while (!crossed_ends_ns.empty() && crossed_ends_ns.top() <= scope.start_ns) {
      crossed_ends_ns.pop();
    }
    if (!crossed_ends_ns.empty() && crossed_ends_ns.top() < until_ns) mark(scope);
    open.push_back(&scope);
  }
  return suspended;
}

// Adds the other runs of each site that was suspended repeatedly. A single crossing, as of an
// object that the first step creates, says nothing about the other steps.
std::vector<bool> FindCoroutineRuns(const format::Records& records) {
  std::vector<bool> runs = FindSuspendedRuns(records);
  std::vector<uint32_t> suspensions(runs.empty() ? 0 : records.sites.size());
  for (size_t row = 0; row < runs.size(); ++row) {
    if (runs[row]) ++suspensions[records.scopes[row].site];
  }
  for (size_t row = 0; row < runs.size(); ++row) {
    if (suspensions[records.scopes[row].site] > 1) runs[row] = true;
  }
  return runs;
}

}  // namespace

ScopeWalker::ScopeWalker(Trace& trace)
    : trace_(trace),
      scopes_(trace.records.scopes),
      coroutine_runs_(FindCoroutineRuns(trace.records)) {
  trace.scope_around.resize(scopes_.size());
  trace.scope_parent.resize(scopes_.size());
}

ScopeWalker::Owner ScopeWalker::OwnerAt(uint32_t thread, int64_t time_ns) {
  while (next_ < scopes_.size() &&
         std::pair(scopes_[next_].thread, scopes_[next_].start_ns) <= std::pair(thread, time_ns)) {
    Enter(next_++);
  }
  MoveTo(thread, time_ns);
  if (IsInDoubt()) {
    return {InnermostCertain(), moving_.empty() ? Overlap::kOutOfOrder : Overlap::kMoved};
  }
  const uint32_t scope = Innermost();
  if (!moving_.empty() && (scope == kNoRow || scope < moving_.back())) {
    return {scope, Overlap::kMoved};
  }
  return {scope, time_ns < crossed_until_ns_ ? Overlap::kCrossed : Overlap::kNone};
}

void ScopeWalker::Finish() {
  while (next_ < scopes_.size()) Enter(next_++);
  absl::c_sort(trace_.crossed_scopes);
}

void ScopeWalker::MoveTo(uint32_t thread, int64_t time_ns) {
  if (std::exchange(thread_, thread) != thread) {
    open_.clear();
    moving_.clear();
    coroutine_ends_ns_ = {};
    crossed_until_ns_ = 0;
  }
  while (!open_.empty() && open_.back().until_ns <= time_ns) open_.pop_back();
  while (!moving_.empty() && OpenUntilNs(scopes_[moving_.back()]) <= time_ns) moving_.pop_back();
  while (!coroutine_ends_ns_.empty() && coroutine_ends_ns_.top() <= time_ns) {
    coroutine_ends_ns_.pop();
  }
}

bool ScopeWalker::IsCoroutine(uint32_t row) const {
  return !coroutine_runs_.empty() && coroutine_runs_[row];
}

bool ScopeWalker::IsInDoubt() const {
  return coroutine_ends_ns_.size() + (moving_.empty() ? 0 : 1) > 1;
}

// A scope that a later one outlives is never the innermost again.
void ScopeWalker::PopCrossed(int64_t until_ns) {
  for (; !open_.empty() && open_.back().until_ns < until_ns; open_.pop_back()) {
    if (IsCoroutine(open_.back().row)) continue;
    trace_.crossed_scopes.push_back(open_.back().row);
    crossed_until_ns_ = std::max(crossed_until_ns_, open_.back().until_ns);
  }
}

void ScopeWalker::Enter(uint32_t row) {
  const format::Scope& scope = scopes_[row];
  MoveTo(scope.thread, scope.start_ns);
  const bool can_have_children = CanHaveChildren(scope);
  const int64_t until_ns = OpenUntilNs(scope);
  if (can_have_children) {
    PopCrossed(until_ns);
    if (open_.size() == kMaxScopeDepth) open_.pop_back();
    if (IsCoroutine(row)) coroutine_ends_ns_.push(until_ns);
  } else if (EndsOnAnotherThread(scope)) {
    moving_.push_back(row);
  }
  const uint32_t certain = InnermostCertain();
  const uint32_t parent = IsInDoubt() ? certain : Innermost();
  trace_.scope_around[row] = Innermost();
  trace_.scope_parent[row] = scope.kind == pb::SCOPE_RANGE ? kNoRow : parent;
  if (!can_have_children) return;
  open_.push_back({until_ns, row, parent == certain && !IsCoroutine(row) ? row : certain});
}

}  // namespace gpuscope::model
