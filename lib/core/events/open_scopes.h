// Pairs the begins and ends of scopes and ranges, and holds those that are still open.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/events/crash_messages.h"
#include "core/events/missing_scopes.h"
#include "core/events/scope_rows.h"

namespace gpuscope::events {

class OpenScopes {
 public:
  // Finished scopes go to `rows`, as does the loss of each that finds no room. The budget covers
  // the copies that are made of the open scopes for each chunk.
  OpenScopes(size_t budget_bytes, ScopeRows& rows) : budget_bytes_(budget_bytes), rows_(rows) {}

  // The calls that follow are about this thread.
  void SelectThread(uint32_t thread);
  void Begin(BegunScope&& scope);
  // A scope that another thread began is closed at the end of the pass. An end with no begin is
  // ignored: the begin came before a fork, or was counted as dropped.
  void End(Tag tag, uint64_t token, int64_t end_ns);
  // A thread must be selected again after this.
  void ExitThread();
  // Outermost first. The views last until the next change.
  std::vector<ScopeView> Views() const;
  void NoteGraphCreated();

  // Call after each pass over all threads.
  void FinishPass();
  // Some end from before `time_ns` was dropped. Which one is not known, so every scope that began
  // before then is restated with no duration, until its own end comes.
  void NoteLostEnd(int64_t time_ns) {
    end_lost_ns_ = std::max(end_lost_ns_, time_ns);
    missing_.NoteLostEnd(time_ns);
  }

  // Adds a row for each open scope and range, and the loss that MissingScopes describes.
  void Restate(ScopeRows& rows, int64_t until_ns);
  size_t used_bytes() const { return bytes_; }

  void Save(crashpb::Decoder& to) const;
  void Restore(const crashpb::Decoder& from);

 private:
  using Stack = std::vector<BegunScope>;

  // An end can be read before its begin, if another thread wrote that.
  struct EarlyEnd {
    int64_t end_ns;
    uint32_t thread;
    bool has_waited_a_pass = false;
  };

  size_t CostOf(const BegunScope& scope) const;
  void Close(const BegunScope& scope, const EarlyEnd& end);
  void NoteStrayEnd(uint64_t token, const EarlyEnd& end);
  void CloseMoved(Stack& stack);
  void NoteEarlyEnd(uint64_t id, const EarlyEnd& end);
  void RemoveFromStack(Stack::iterator scope);
  void MakeStackShallower(int64_t now_ns);
  void CloseOrphans();
  void EvictFromLargestHolders(size_t target_bytes, int64_t now_ns);
  void CountEviction(const BegunScope& scope, int64_t now_ns);

  const size_t budget_bytes_;
  ScopeRows& rows_;
  size_t bytes_ = 0;
  absl::flat_hash_map<uint32_t, Stack> stacks_;
  uint32_t thread_ = 0;
  Stack* stack_ = nullptr;                        // thread_'s
  absl::btree_map<uint64_t, BegunScope> ranges_;  // by id, so oldest first
  absl::btree_map<uint64_t, EarlyEnd> early_ends_;
  // By token: the ends of scopes that were not open on the ending thread, as after a coroutine has
  // moved.
  absl::btree_map<uint64_t, EarlyEnd> stray_ends_;
  // The highest id of an early end that found no room, in this pass and in the one before.
  uint64_t forgotten_end_ = 0;
  uint64_t forgotten_end_before_ = 0;
  int64_t end_lost_ns_ = -1;
  MissingScopes missing_;
  absl::flat_hash_set<uint32_t> live_threads_;
};

}  // namespace gpuscope::events
