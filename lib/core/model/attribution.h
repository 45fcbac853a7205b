// Charges GPU work to scopes: operation -> its launch call -> the scopes open on that thread at the
// middle of the call. Never by overlap in time, since the GPU runs behind the host.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::model {

// Fills scope_parent, scope_around, scope_path, call_scope and operation_path, from sorted rows.
void AttributeToScopes(Trace& trace);

// The innermost scope open on `thread` at `time_ns`, or kNoRow. Needs AttributeToScopes first.
uint32_t InnermostScope(const Trace& trace, uint32_t thread, int64_t time_ns);
// Like InnermostScope, and also returns the time until which that answer holds. Keep `hint` from
// one call to the next.
std::pair<uint32_t, int64_t> InnermostScopeAndChange(const Trace& trace, uint32_t thread,
                                                     int64_t time_ns, size_t& hint);

// The paths that lead to `path`, outermost first and itself last.
std::vector<uint32_t> PathChain(const format::Records& records, uint32_t path);

}  // namespace gpuscope::model
