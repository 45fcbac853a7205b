#include "import/traces.h"

#include <utility>

#include "model/load.h"

namespace gpuscope::import {

absl::StatusOr<std::vector<model::Trace>> LoadTraces(const std::string& path) {
  absl::StatusOr<model::Trace> trace = model::LoadTrace(path);
  if (!trace.ok()) return trace.status();
  std::vector<model::Trace> traces;
  traces.push_back(*std::move(trace));
  return traces;
}

}  // namespace gpuscope::import
