// PyTorch runs a backward pass on threads of its own, one for each device, while the thread that
// called backward waits. This finds those threads, and the caller for whom each was working.
#pragma once

#include "absl/strings/string_view.h"
#include "core/model/trace.h"

namespace gpuscope::model {

bool IsAutogradThreadName(absl::string_view name);

// Fills autograd_threads and call_caller, and puts the outermost scopes and calls of those threads
// under the caller's scope. Each thread's own scopes must be joined already. Paths are not updated.
void LinkAutogradThreads(Trace& trace);

}  // namespace gpuscope::model
