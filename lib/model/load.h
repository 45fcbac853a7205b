// Reads trace files into the model.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "model/trace.h"

namespace gpuscope::model {

// Asks for no more of a file than a cut to `wanted` needs; the cut is still to be made. With an
// empty window, only the trace's state and its extent are right.
struct Excerpt {
  Window wanted;
  uint64_t chunks_left_out = 0;  // set by the reader; with 0, the trace is whole after all
};

// Damage and a missing end are not errors; they show in Trace::losses.
absl::StatusOr<Trace> ParseTrace(absl::string_view file, Excerpt* excerpt = nullptr);
absl::StatusOr<Trace> LoadTrace(const std::string& path);

// A report spells out every path, so a few long names nested deeply could fill any memory.
absl::Status CheckNesting(const format::Records& records);

// The trace files that `paths` name, each once. A folder stands for the traces directly in it.
absl::StatusOr<std::vector<std::string>> FindTraces(const std::vector<std::string>& paths);

}  // namespace gpuscope::model
