// Reads trace files into the model.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/model/trace.h"

namespace gpuscope::import {

// Asks for no more of a file than a cut to `wanted` needs; the cut is still to be made. With an
// empty window, only the trace's state and its extent are right.
struct Excerpt {
  model::Window wanted;
  uint64_t chunks_left_out = 0;  // set by the reader; with 0, the trace is whole after all
};

// Damage and a missing end are not errors; they show in Trace::losses.
absl::StatusOr<model::Trace> ParseTrace(absl::string_view file, Excerpt* excerpt = nullptr);
absl::StatusOr<model::Trace> LoadTrace(const std::string& path);

// A report spells out every path, so a few long names nested deeply could fill any memory.
absl::Status CheckNesting(const format::Records& records);

// What the library has written to a folder, in no order; empty if that cannot be read. The paths
// that users type go through import/folders.h instead.
std::vector<std::string> NativeTracesIn(const std::string& folder);

}  // namespace gpuscope::import
