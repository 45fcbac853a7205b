// Projects scopes onto a GPU stream: each lasts from the first operation that it launched to the
// last.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "core/model/trace.h"

namespace gpuscope::model {

struct ProjectedScope : format::Interval {
  uint32_t path = 0;
  uint32_t scope = kNoRow;  // kNoRow for a scope that a graph node was captured under
};

// `operations` are the rows of one stream, in order. The result nests strictly, parents first: a
// scope whose work is interleaved with another's comes in several pieces.
std::vector<ProjectedScope> ProjectScopes(const Trace& trace,
                                          absl::Span<const uint32_t> operations);

}  // namespace gpuscope::model
