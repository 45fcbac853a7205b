// The traces that a command line names.
#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "cli/commands.h"
#include "model/trace.h"

namespace gpuscope::cli {

using TraceVisitor = std::function<void(const std::string& file, model::Trace&& trace)>;

// Calls `visit` on this thread, in the order of the files, with each process's trace.
absl::Status ForEachTrace(const InputOptions& options, const TraceVisitor& visit);

}  // namespace gpuscope::cli
