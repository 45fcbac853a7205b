// Walks each thread's scopes in step with time, and decides what nests in what.
//
// A scope's parent contains it from start to end, so a scope that has ended gets no more work. Two
// scopes *cross* if one begins inside the other and outlives it. They are then siblings, and the
// work that is launched while both are open depends on why they cross:
//
//  - NVTX domains and other profilers' annotations are independent of each other. The work belongs
//    to both.
//  - The library's own scopes end with their blocks, so they cross only if the thread switches
//    between coroutines. The work belongs to one, and the trace cannot tell which. Other runs of
//    the same sites may merely seem to nest, so any two of them that are open together are in
//    doubt.
#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::model {

// Fills scope_parent, scope_around and crossed_scopes as it goes.
class ScopeWalker {
 public:
  struct Owner {
    uint32_t scope = kNoRow;
    Overlap overlap = Overlap::kNone;
  };

  explicit ScopeWalker(Trace& trace);

  // The scope that is charged for what `thread` does at `time_ns`. Ask in order of thread, then
  // time.
  Owner OwnerAt(uint32_t thread, int64_t time_ns);
  // Visits the remaining scopes.
  void Finish();

 private:
  struct OpenScope {
    int64_t until_ns;
    uint32_t row;
    uint32_t certain;  // the innermost of it and its parents that is in no coroutine, or kNoRow
  };

  void MoveTo(uint32_t thread, int64_t time_ns);
  void Enter(uint32_t row);
  void PopCrossed(int64_t until_ns);
  bool IsCoroutine(uint32_t row) const;
  bool IsInDoubt() const;
  uint32_t Innermost() const { return open_.empty() ? kNoRow : open_.back().row; }
  uint32_t InnermostCertain() const { return open_.empty() ? kNoRow : open_.back().certain; }

  Trace& trace_;
  const std::vector<format::Scope>& scopes_;
  const std::vector<bool> coroutine_runs_;  // by scope; empty if there are none
  uint32_t next_ = 0;
  uint32_t thread_ = 0;
  std::vector<OpenScope> open_;   // each contains the next
  std::vector<uint32_t> moving_;  // rows that will end on another thread; the last is open
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> coroutine_ends_ns_;
  int64_t crossed_until_ns_ = 0;
};

}  // namespace gpuscope::model
