// What the C interface does for scopes, ranges and marks.
#pragma once

#include <cstdint>

#include "core/events/event.h"
#include "gpuscope/c_api.h"

namespace gpuscope::runtime {

// From here on, also sends scopes, ranges and marks to the NVTX tool that the environment names.
// Call before any thread records.
void ForwardScopesToNvtx();

// Each `event` has its name, place and arguments set. The results are the tokens of c_api.h.
uint64_t BeginScope(events::Event& event);
uint64_t BeginScopeAt(gpuscope_site& site, events::Event& event);
void EndScope(uint64_t token);
uint64_t BeginRange(events::Event& event);
void EndRange(uint64_t token);
void Mark(events::Event& event);

}  // namespace gpuscope::runtime
