#include "core/events/open_scopes.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/events/event.h"
#include "core/format/frame.h"
#include "core/format/losses.h"
#include "crash.pb.h"

namespace gpuscope::events {
namespace {

constexpr size_t kMaxDepth = 1024;

// The most that any one holder may keep, if all together are to keep `total_bytes`. Those that hold
// less keep all that they have.
size_t FairShare(std::vector<size_t> held_bytes, size_t total_bytes) {
  absl::c_sort(held_bytes);
  for (size_t i = 0; i < held_bytes.size(); ++i) {
    const size_t share = total_bytes / (held_bytes.size() - i);
    if (held_bytes[i] > share) return share;
    total_bytes -= held_bytes[i];
  }
  return SIZE_MAX;
}

// One thread's scopes, the ranges that one thread began, or those of all threads that have exited.
struct Holder {
  size_t bytes = 0;
  size_t older_bytes = 0;  // of those already visited
  size_t kept_bytes = 0;

  // Call for each scope, oldest first. The oldest are the slow ones and the newest are in use,
  // while leaks pile up between them. So each end gets half of the share.
  bool Keeps(size_t cost_bytes, size_t share_bytes) {
    const size_t from_here_bytes = bytes - std::exchange(older_bytes, older_bytes + cost_bytes);
    const bool keeps =
        older_bytes <= share_bytes / 2 || kept_bytes + from_here_bytes <= share_bytes;
    if (keeps) kept_bytes += cost_bytes;
    return keeps;
  }
};

}  // namespace

size_t OpenScopes::CostOf(const BegunScope& scope) const {
  constexpr size_t kScopeBytes = 192;
  if (scope.event.empty()) return kScopeBytes;
  // Text is held here, as a row, and twice while a chunk is encoded. The first few arguments can be
  // taken to share their keys with other scopes.
  const size_t arguments = EventView(scope.event).argument_count;
  const size_t size = scope.event.size();
  const size_t bytes = kScopeBytes + 3 * size + (size > 512 ? size - 512 : 0) +
                       arguments * (arguments <= 4 ? 128 : 320);
  // However large the budget, they must all fit into one chunk.
  return std::max(bytes, size * (budget_bytes_ / 1024) / (format::kMaxChunkBytes / 1024 / 16 * 13));
}

void OpenScopes::SelectThread(uint32_t thread) {
  if (stack_ != nullptr && thread == thread_) return;
  if (stack_ != nullptr && stack_->empty()) {
    stacks_.erase(thread_);
  } else if (stack_ != nullptr && stack_->size() < stack_->capacity() / 4) {
    stack_->shrink_to_fit();
  }
  thread_ = thread;
  live_threads_.insert(thread);
  stack_ = &stacks_[thread];
}

void OpenScopes::RemoveFromStack(Stack::iterator scope) {
  bytes_ -= CostOf(*scope);
  stack_->erase(scope);
}

// The row spans the time for which the scope is known to have been open, so it is counted in the
// captures that would have had the scope.
void OpenScopes::CountEviction(const BegunScope& scope, int64_t now_ns) {
  format::AddLoss(rows_.records(), base::Loss::kOpenScopeLimit, 1, scope.start_ns, now_ns);
  missing_.NoteEviction(scope.kind == pb::SCOPE_RANGE ? MissingScopes::kRanges : scope.thread,
                        now_ns);
}

void OpenScopes::MakeStackShallower(int64_t now_ns) {
  auto victim = absl::c_find_if(*stack_, [](const BegunScope& scope) { return scope.orphaned; });
  if (victim != stack_->end()) {
    rows_.Add(*victim, pb::SCOPE_UNCLOSED, 0);
  } else {
    // The outermost scopes and the innermost are real; pushes with no pop pile up between them.
    victim = stack_->begin() + kMaxDepth / 2;
    CountEviction(*victim, now_ns);
  }
  RemoveFromStack(victim);
}

// They are the least likely ever to end, and nothing is lost by writing them as unclosed.
void OpenScopes::CloseOrphans() {
  for (auto& [thread, stack] : stacks_) {
    const auto closes = [&](const BegunScope& scope) {
      if (!scope.orphaned) return false;
      rows_.Add(scope, pb::SCOPE_UNCLOSED, 0);
      bytes_ -= CostOf(scope);
      return true;
    };
    stack.erase(std::remove_if(stack.begin(), stack.end(), closes), stack.end());
  }
}

// Takes only from the threads that hold the most, so that a leak on one costs the others nothing.
void OpenScopes::EvictFromLargestHolders(size_t target_bytes, int64_t now_ns) {
  absl::flat_hash_map<std::pair<uint32_t, pb::ScopeKind>, Holder> holders;
  const auto holder_of = [&](const BegunScope& scope) -> Holder& {
    return holders[{live_threads_.contains(scope.thread) ? scope.thread : 0, scope.kind}];
  };
  for (const auto& [thread, stack] : stacks_) {
    for (const BegunScope& scope : stack) holder_of(scope).bytes += CostOf(scope);
  }
  for (const auto& [id, range] : ranges_) holder_of(range).bytes += CostOf(range);
  std::vector<size_t> held_bytes;
  held_bytes.reserve(holders.size());
  for (const auto& [key, holder] : holders) held_bytes.push_back(holder.bytes);
  const size_t share_bytes = FairShare(std::move(held_bytes), target_bytes);

  const auto evicts = [&](const BegunScope& scope) {
    if (holder_of(scope).Keeps(CostOf(scope), share_bytes) || bytes_ <= target_bytes) return false;
    CountEviction(scope, now_ns);
    bytes_ -= CostOf(scope);
    return true;
  };
  for (auto& [thread, stack] : stacks_) {
    stack.erase(std::remove_if(stack.begin(), stack.end(), evicts), stack.end());
    if (stack.size() < stack.capacity() / 2) stack.shrink_to_fit();
  }
  for (auto range = ranges_.begin(); range != ranges_.end();) {
    range = evicts(range->second) ? ranges_.erase(range) : std::next(range);
  }
}

void OpenScopes::Begin(BegunScope&& scope) {
  scope.thread = thread_;
  const int64_t now_ns = scope.start_ns;
  if (scope.kind == pb::SCOPE_RANGE) {
    const uint64_t id = scope.token;
    if (const auto end = early_ends_.extract(id)) return Close(scope, end.mapped());
    if (id <= std::max(forgotten_end_, forgotten_end_before_)) {  // its end may have come and gone
      return format::AddLoss(rows_.records(), base::Loss::kOpenScopeLimit, 1, now_ns, now_ns);
    }
    const size_t cost_bytes = CostOf(scope);
    if (ranges_.try_emplace(id, std::move(scope)).second) bytes_ += cost_bytes;
  } else {
    if (stack_->size() >= kMaxDepth) MakeStackShallower(now_ns);
    bytes_ += CostOf(scope);
    stack_->push_back(std::move(scope));
  }
  if (bytes_ <= budget_bytes_) return;
  // Making room visits every open scope, so it makes room for many more.
  const size_t target_bytes = budget_bytes_ / 16 * 15;
  CloseOrphans();
  if (bytes_ > target_bytes) EvictFromLargestHolders(target_bytes, now_ns);
}

void OpenScopes::End(Tag tag, uint64_t token, int64_t end_ns) {
  if (tag == kRangeEnd) {
    const auto range = ranges_.extract(token);
    if (!range) return NoteEarlyEnd(token, {end_ns, thread_});
    bytes_ -= CostOf(range.mapped());
    return Close(range.mapped(), {end_ns, thread_});
  }
  const auto match = std::find_if(stack_->rbegin(), stack_->rend(), [&](const BegunScope& scope) {
    return scope.token == token && scope.closed_by == tag;
  });
  if (match == stack_->rend()) {
    if (tag == kEnd) NoteStrayEnd(token, {end_ns, thread_});
    return missing_.NoteUnmatchedEnd(thread_, end_ns);
  }
  // Scopes begun inside this one become orphans, but stay on the stack in case they do end later.
  if (!match->orphaned) {
    std::for_each(stack_->rbegin(), match, [](BegunScope& inner) { inner.orphaned = true; });
  }
  rows_.Add(*match, pb::SCOPE_CLOSED, end_ns);
  RemoveFromStack(match.base() - 1);
}

void OpenScopes::Close(const BegunScope& scope, const EarlyEnd& end) {
  format::Scope& row = rows_.Add(scope, pb::SCOPE_CLOSED, end.end_ns);
  if (end.thread != row.thread) row.end_thread = end.thread;
}

// The ends of evicted scopes come here too. Tokens are times, so theirs are the lowest.
void OpenScopes::NoteStrayEnd(uint64_t token, const EarlyEnd& end) {
  constexpr size_t kBudgetBytesForEach = 2048;
  stray_ends_.try_emplace(token, end);
  const size_t max_ends = budget_bytes_ / kBudgetBytesForEach;
  if (stray_ends_.size() <= max_ends) return;
  for (auto& [thread, stack] : stacks_) CloseMoved(stack);
  while (stray_ends_.size() > max_ends / 2) stray_ends_.erase(stray_ends_.begin());
}

void OpenScopes::CloseMoved(Stack& stack) {
  const auto closes = [&](const BegunScope& scope) {
    const auto end = scope.closed_by == kEnd ? stray_ends_.find(scope.token) : stray_ends_.end();
    if (end == stray_ends_.end()) return false;
    Close(scope, end->second);
    bytes_ -= CostOf(scope);
    stray_ends_.erase(end);
    return true;
  };
  stack.erase(std::remove_if(stack.begin(), stack.end(), closes), stack.end());
}

// The ends of evicted ranges come here too. Their ids are the lowest, so those go first.
void OpenScopes::NoteEarlyEnd(uint64_t id, const EarlyEnd& end) {
  constexpr size_t kBudgetBytesForEach = 1024;
  early_ends_.try_emplace(id, end);
  if (early_ends_.size() <= budget_bytes_ / kBudgetBytesForEach) return;
  forgotten_end_ = std::max(forgotten_end_, early_ends_.begin()->first);
  missing_.NoteUnmatchedEnd(MissingScopes::kRanges, early_ends_.begin()->second.end_ns);
  early_ends_.erase(early_ends_.begin());
}

// A begin is written before its end, so it is read in the same pass or, if its block was marked
// just before it was written, in the next.
void OpenScopes::FinishPass() {
  forgotten_end_before_ = std::exchange(forgotten_end_, 0);
  absl::erase_if(early_ends_, [&](auto& entry) {
    if (!std::exchange(entry.second.has_waited_a_pass, true)) return false;
    missing_.NoteUnmatchedEnd(MissingScopes::kRanges, entry.second.end_ns);
    return true;
  });
  if (stray_ends_.empty()) return;
  for (auto& [thread, stack] : stacks_) CloseMoved(stack);
  absl::erase_if(stray_ends_,
                 [](auto& entry) { return std::exchange(entry.second.has_waited_a_pass, true); });
}

void OpenScopes::ExitThread() {
  CloseMoved(*stack_);
  for (const BegunScope& scope : *stack_) {
    rows_.Add(scope, pb::SCOPE_UNCLOSED, 0);
    bytes_ -= CostOf(scope);
  }
  stacks_.erase(thread_);
  stack_ = nullptr;
  live_threads_.erase(thread_);
  missing_.NoteThreadExit(thread_);
}

std::vector<ScopeView> OpenScopes::Views() const {
  std::vector<ScopeView> views;
  for (const BegunScope& scope : *stack_) {
    if (!scope.orphaned) views.push_back(rows_.ViewOf(scope));
  }
  return views;
}

void OpenScopes::NoteGraphCreated() {
  for (BegunScope& scope : *stack_) scope.around_capture = true;
}

void OpenScopes::Restate(ScopeRows& rows, int64_t until_ns) {
  uint64_t doubtful = 0;
  const auto restate = [&](const BegunScope& scope) {
    const bool surely_open = !scope.orphaned && scope.start_ns > end_lost_ns_;
    if (!surely_open && !scope.orphaned) ++doubtful;
    rows.Add(scope, surely_open ? pb::SCOPE_OPEN : pb::SCOPE_UNCLOSED, until_ns);
  };
  for (const auto& [thread, stack] : stacks_) absl::c_for_each(stack, restate);
  for (const auto& [id, range] : ranges_) restate(range);
  missing_.Restate(doubtful, until_ns, rows.records());
}

void OpenScopes::Save(crashpb::Decoder& to) const {
  const auto save = [&](const BegunScope& scope) {
    crashpb::OpenScope& saved = *to.add_scopes();
    saved.set_start_ns(scope.start_ns);
    saved.set_token(scope.token);
    saved.set_thread(scope.thread);
    saved.set_name_id(scope.name_id);
    saved.set_closed_by(scope.closed_by);
    saved.set_orphaned(scope.orphaned);
    if (!scope.event.empty()) saved.set_event(scope.event);
  };
  for (const auto& [thread, stack] : stacks_) absl::c_for_each(stack, save);
  for (const auto& [id, range] : ranges_) save(range);
  for (const auto& [id, end] : early_ends_) {
    crashpb::EarlyEnd& saved = *to.add_early_ends();
    saved.set_id(id);
    saved.set_end_ns(end.end_ns);
    saved.set_thread(end.thread);
  }
  to.set_end_lost_ns(end_lost_ns_);
  missing_.Save(to);
}

void OpenScopes::Restore(const crashpb::Decoder& from) {
  for (const crashpb::OpenScope& saved : from.scopes()) {
    const auto closed_by = static_cast<Tag>(saved.closed_by());
    SelectThread(saved.thread());
    Begin({format::ValidTime(saved.start_ns()), saved.token(), saved.thread(), saved.name_id(),
           closed_by, closed_by == kRangeEnd ? pb::SCOPE_RANGE : pb::SCOPE_NESTED, saved.orphaned(),
           /*around_capture=*/false, saved.event()});
  }
  for (const crashpb::EarlyEnd& saved : from.early_ends()) {
    NoteEarlyEnd(saved.id(), {format::ValidTime(saved.end_ns()), saved.thread()});
  }
  end_lost_ns_ = from.end_lost_ns();
  missing_.Restore(from);
}

}  // namespace gpuscope::events
