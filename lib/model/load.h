// Reads trace files into the model.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "model/trace.h"

namespace gpuscope::model {

// Damage and a missing end are not errors; they show in Trace::losses.
absl::StatusOr<Trace> ParseTrace(absl::string_view file);
absl::StatusOr<Trace> LoadTrace(const std::string& path);

// A report spells out every path, so a few long names nested deeply could fill any memory.
absl::Status CheckNesting(const format::Records& records);

// The trace files that `paths` name, each once. A folder stands for the traces directly in it.
absl::StatusOr<std::vector<std::string>> FindTraces(const std::vector<std::string>& paths);

}  // namespace gpuscope::model
