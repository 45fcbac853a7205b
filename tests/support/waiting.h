// Waits for what another process does, with a timeout long enough for a busy machine.
#pragma once

#include <unistd.h>

#include <string>
#include <vector>

#include "core/base/clock.h"
#include "support/sandbox.h"
#include "tools/import/native/load.h"

namespace gpuscope::testing {

// Asks seldom, to leave the processor to the one that it waits for.
template <class Condition>
bool Eventually(Condition holds) {
  return base::WaitUntil(120 * base::kSecondNs, [&] {
    if (holds()) return true;
    usleep(50'000);
    return false;
  });
}

// Until the first trace in the folder is whole.
inline bool AwaitSnapshot(const Sandbox& sandbox) {
  return Eventually([&] {
    const std::vector<std::string> files = sandbox.Files(".gpuscope.pb");
    if (files.empty()) return false;
    const absl::StatusOr<model::Trace> trace = import::LoadTrace(files[0]);
    return trace.ok() && trace->state.finished();
  });
}

}  // namespace gpuscope::testing
