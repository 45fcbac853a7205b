// What the C interface does for scopes, ranges and marks.
#pragma once

#include <cstdint>

#include "buffer/event.h"
#include "gpuscope/c_api.h"

namespace gpuscope::sources {

// Also sends them to the NVTX tool that the environment names. Call before any thread records.
void ForwardScopesToNvtx();

// Each `event` has its name, place and arguments set. The results are the tokens of c_api.h.
uint64_t BeginScope(buffer::Event& event);
uint64_t BeginScopeAt(gpuscope_site& site, buffer::Event& event);
void EndScope(uint64_t token);
uint64_t BeginRange(buffer::Event& event);
void EndRange(uint64_t token);
void Mark(buffer::Event& event);

}  // namespace gpuscope::sources
