#include "runtime/scopes/open_scopes.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuscope::runtime {
namespace {

constexpr size_t kMaxDepth = 1024;

}  // namespace

void OpenScopes::SelectThread(uint32_t thread) {
  if (stack_ != nullptr && thread == thread_) return;
  if (stack_ != nullptr && stack_->empty()) stacks_.erase(thread_);
  thread_ = thread;
  stack_ = &stacks_[thread];
}

void OpenScopes::RemoveFromStack(std::vector<BegunScope>::iterator scope) {
  bytes_ -= scope->MemoryBytes();
  stack_->erase(scope);
}

// Evicts whatever is least likely ever to end, so that leaked scopes do not crowd out later ones.
// Returns false if there is still no room.
bool OpenScopes::MakeRoom(const BegunScope& scope) {
  for (;;) {
    const bool too_deep = scope.kind == pb::SCOPE_NESTED && stack_->size() >= kMaxDepth;
    if (!too_deep && bytes_ + scope.MemoryBytes() <= budget_bytes_) return true;
    const auto orphan = absl::c_find_if(*stack_, [](const BegunScope& s) { return s.orphaned; });
    if (orphan != stack_->end()) {
      rows_.Add(*orphan, pb::SCOPE_UNCLOSED, 0);
      RemoveFromStack(orphan);
      continue;
    }
    losses_.Add(base::Loss::kOpenScopeLimit);
    if (too_deep) {
      // The outermost scopes and the innermost are real; pushes with no pop pile up between them.
      RemoveFromStack(stack_->begin() + kMaxDepth / 2);
    } else if (!ranges_.empty()) {
      bytes_ -= ranges_.begin()->second.MemoryBytes();
      ranges_.erase(ranges_.begin());
    } else {
      return false;
    }
  }
}

void OpenScopes::Begin(BegunScope&& scope) {
  if (!MakeRoom(scope)) return;
  bytes_ += scope.MemoryBytes();
  scope.thread = thread_;
  if (scope.kind == pb::SCOPE_RANGE) {
    const uint64_t id = scope.token;
    ranges_.try_emplace(id, std::move(scope));
  } else {
    stack_->push_back(std::move(scope));
  }
}

void OpenScopes::End(Tag tag, uint64_t token, int64_t end_ns) {
  if (tag == kRangeEnd) {
    const EarlyEnd end{token, end_ns, thread_, false};
    if (!EndRange(end)) early_ends_.push_back(end);
    return;
  }
  const auto match = std::find_if(stack_->rbegin(), stack_->rend(), [&](const BegunScope& scope) {
    return scope.token == token && scope.closed_by == tag;
  });
  if (match == stack_->rend()) return;
  // Scopes begun inside this one become orphans, but stay on the stack in case they do end later.
  if (!match->orphaned) {
    std::for_each(stack_->rbegin(), match, [](BegunScope& inner) { inner.orphaned = true; });
  }
  rows_.Add(*match, pb::SCOPE_CLOSED, end_ns);
  RemoveFromStack(match.base() - 1);
}

bool OpenScopes::EndRange(const EarlyEnd& end) {
  const auto range = ranges_.find(end.id);
  if (range == ranges_.end()) return false;
  format::Scope& row = rows_.Add(range->second, pb::SCOPE_CLOSED, end.end_ns);
  if (end.thread != row.thread) row.end_thread = end.thread;
  bytes_ -= range->second.MemoryBytes();
  ranges_.erase(range);
  return true;
}

// A begin is written before its end, so it is read in the same pass or, if its block was marked
// just before it was written, in the next. One retry is therefore enough.
void OpenScopes::MatchEarlyEnds() {
  std::vector<EarlyEnd> waiting;
  for (EarlyEnd& end : early_ends_) {
    if (!EndRange(end) && !std::exchange(end.retried, true)) waiting.push_back(end);
  }
  early_ends_ = std::move(waiting);
}

void OpenScopes::ExitThread() {
  for (const BegunScope& scope : *stack_) {
    rows_.Add(scope, pb::SCOPE_UNCLOSED, 0);
    bytes_ -= scope.MemoryBytes();
  }
  stack_->clear();
}

std::vector<absl::string_view> OpenScopes::Names() const {
  std::vector<absl::string_view> names;
  for (const BegunScope& scope : *stack_) {
    if (!scope.orphaned) names.push_back(rows_.NameOf(scope));
  }
  return names;
}

void OpenScopes::Restate(ScopeRows& rows, int64_t until_ns) const {
  for (const auto& [thread, stack] : stacks_) {
    for (const BegunScope& scope : stack) {
      rows.Add(scope, scope.orphaned ? pb::SCOPE_UNCLOSED : pb::SCOPE_OPEN, until_ns);
    }
  }
  for (const auto& [id, range] : ranges_) rows.Add(range, pb::SCOPE_OPEN, until_ns);
}

}  // namespace gpuscope::runtime
