// One capture of one process in memory, with its rows sorted and linked to each other. Reports and
// exports read only this.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/format/records.h"
#include "core/model/memory_ledger.h"

namespace gpuscope::model {

inline constexpr uint32_t kNoRow = UINT32_MAX;

// A synchronising call, and what it waited on.
struct Wait {
  format::Sync sync;
  uint32_t call = kNoRow;
  uint32_t device = format::kNoId;
  // For a wait on an event: where that was last recorded, if known.
  uint32_t recorded_context = 0;
  uint32_t recorded_stream = format::kNoId;
  uint64_t recorded_correlation = 0;
};

// The stretch of time to which scopes are clipped.
struct Window {
  int64_t from_ns = 0;
  int64_t to_ns = format::kMaxTimeNs;
};

// What a call's thread had open besides scopes that nest. scope_walker.h has the rules.
enum class Overlap : uint8_t {
  kNone,
  kCrossed,     // independent scopes that cross; all of them are charged
  kOutOfOrder,  // the scopes of several coroutines; none of them is charged
  kMoved,       // a scope that ended on another thread, which is not charged
};

struct Trace {
  pb::State state;
  Window window;
  absl::btree_map<std::string, uint64_t> losses;  // by reason

  // Scopes and calls are ordered by thread, then start, parents first; operations by start. A
  // driver call inside a runtime call has been dropped. `scope_path` and `operation_path` are ids
  // in `records.paths`. Poll runs and stack samples are ordered by thread, then time; times off the
  // CPU by start; and graph edges by node, then predecessor, with no duplicates.
  format::Records records;

  // By scope. Ranges, marks, unclosed scopes and those that ended on another thread have no
  // children; a range's path is its own name. The parent of an autograd thread's outermost scope is
  // on the thread that called backward, and can be a later row: see ForEachScopeParentsFirst.
  std::vector<uint32_t> scope_parent;
  std::vector<uint32_t> scope_around;  // the innermost of its own thread in which it lies, or began
  std::vector<uint32_t> scope_path;
  std::vector<uint32_t> crossed_scopes;    // sorted rows that a scope begun inside them outlives
  std::vector<uint32_t> autograd_threads;  // sorted
  // By call: the innermost scope open on its thread at the middle of the call. On an autograd
  // thread with none open, that of the thread that called backward.
  std::vector<uint32_t> call_scope;
  // By call, or empty if they would say nothing. Read them with OverlapOf and CallerOf.
  std::vector<Overlap> call_overlap;
  std::vector<uint32_t> call_caller;
  std::vector<uint32_t> call_stack;  // 0 where none was taken
  // The library takes the stacks of only a few kernel launches, so those are kept apart: pairs of a
  // call and its stack, in order of call.
  std::vector<std::pair<uint32_t, uint32_t>> sampled_stacks;
  // By operation. A graph node's path is that of its replay, followed by the scopes that it was
  // captured under: "decode/attention" if it was captured in "attention" and replayed in "decode".
  std::vector<uint32_t> operation_call;
  std::vector<uint32_t> operation_path;

  // By row of records.memory: the call that made it, and the innermost scope around it.
  std::vector<uint32_t> memory_call;
  std::vector<uint32_t> memory_scope;

  std::vector<Wait> waits;
  MemoryHistory memory;

  // Whether both ends of the scope lie in the trace, so that its duration is real.
  bool IsWhole(const format::Scope& scope) const {
    return scope.state == pb::SCOPE_CLOSED && scope.start_ns > window.from_ns;
  }
  const format::Shape& ShapeOf(const format::Operation& operation) const {
    return records.shapes[operation.shape];
  }
  // The innermost scope that launched the operation in row `operation`, or kNoRow.
  uint32_t ScopeOf(size_t operation) const {
    return operation_call[operation] == kNoRow ? kNoRow : call_scope[operation_call[operation]];
  }
  uint32_t SampledStackOf(uint32_t call) const {
    const auto found =
        std::lower_bound(sampled_stacks.begin(), sampled_stacks.end(), std::pair(call, 0U));
    return found != sampled_stacks.end() && found->first == call ? found->second : 0;
  }
  Overlap OverlapOf(size_t call) const {
    return call_overlap.empty() ? Overlap::kNone : call_overlap[call];
  }
  // The thread for which the call was made: its own, or the one that called backward, if known.
  uint32_t CallerOf(size_t call) const {
    return call_caller.empty() ? records.calls[call].thread : call_caller[call];
  }
  bool IsAutogradThread(uint32_t thread) const {
    return std::binary_search(autograd_threads.begin(), autograd_threads.end(), thread);
  }
  uint32_t PathOfScope(uint32_t scope) const { return scope == kNoRow ? 0 : scope_path[scope]; }
};

// Sorts and joins. `records` includes the scopes that were still open.
Trace BuildTrace(pb::State state, format::Records records, Window window, MemoryLedger& ledger);

}  // namespace gpuscope::model
