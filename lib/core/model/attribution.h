// Charges GPU work to scopes: operation -> its launch call -> the scopes open on that thread at the
// middle of the call. Never by overlap in time, since the GPU runs behind the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::model {

// The library's own limit. Scopes any deeper become siblings, which keeps paths short.
inline constexpr size_t kMaxScopeDepth = 1024;

inline int64_t MiddleNs(const format::Call& call) { return call.start_ns + call.duration_ns / 2; }

inline int64_t OpenUntilNs(const format::Scope& scope) {
  return scope.state == pb::SCOPE_OPEN ? INT64_MAX : scope.end_ns();
}

// False for a range, which is meant to.
inline bool EndsOnAnotherThread(const format::Scope& scope) {
  return scope.kind == pb::SCOPE_NESTED && scope.end_thread != 0;
}

inline bool CanHaveChildren(const format::Scope& scope) {
  return scope.kind == pb::SCOPE_NESTED && scope.state != pb::SCOPE_UNCLOSED &&
         scope.end_thread == 0;
}

// Fills all that Trace has about scopes and paths, from sorted rows and operation_call.
void AttributeToScopes(Trace& trace);

// Each calls `visit(row)` for every scope.
template <class Visitor>
void ForEachScopeParentsFirst(const Trace& trace, Visitor visit) {
  const std::vector<format::Scope>& scopes = trace.records.scopes;
  for (const bool of_autograd : {false, true}) {
    if (of_autograd && trace.autograd_threads.empty()) return;
    for (uint32_t row = 0; row < scopes.size(); ++row) {
      if (trace.IsAutogradThread(scopes[row].thread) == of_autograd) visit(row);
    }
  }
}
template <class Visitor>
void ForEachScopeChildrenFirst(const Trace& trace, Visitor visit) {
  const std::vector<format::Scope>& scopes = trace.records.scopes;
  for (const bool of_autograd : {true, false}) {
    if (of_autograd && trace.autograd_threads.empty()) continue;
    for (auto row = static_cast<uint32_t>(scopes.size()); row-- > 0;) {
      if (trace.IsAutogradThread(scopes[row].thread) == of_autograd) visit(row);
    }
  }
}

// The innermost scope open on `thread` at `time_ns`, or kNoRow. Needs AttributeToScopes first.
uint32_t InnermostScope(const Trace& trace, uint32_t thread, int64_t time_ns);
// Like InnermostScope, and also returns the time until which that answer holds. Keep `hint` from
// one call to the next.
std::pair<uint32_t, int64_t> InnermostScopeAndChange(const Trace& trace, uint32_t thread,
                                                     int64_t time_ns, size_t& hint);

// The paths that lead to `path`, outermost first and itself last.
std::vector<uint32_t> PathChain(const format::Records& records, uint32_t path);

}  // namespace gpuscope::model
