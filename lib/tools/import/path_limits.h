// Keeps scope paths within what a report can print. It prints each path in full, so a small file
// with long, deeply nested names could otherwise exhaust memory.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/format/copier.h"
#include "core/model/trace.h"

namespace gpuscope::import {

// Rejects paths that are deeper than the library ever writes.
absl::Status CheckNesting(const format::Records& records);

// Does that too. Then, if the paths take over `max_text_bytes` when spelled out, shortens the
// longest and counts them as a loss.
absl::Status LimitPaths(model::Trace& trace, uint64_t max_text_bytes = uint64_t{1} << 30);

// Rebuilds the tables of names, paths, shapes and stacks in the order in which the rows use them.
// `prepare` is called first, with the copier and the new records.
void RebuildNames(model::Trace& trace,
                  absl::FunctionRef<void(format::Copier&, format::Records&)> prepare);

}  // namespace gpuscope::import
