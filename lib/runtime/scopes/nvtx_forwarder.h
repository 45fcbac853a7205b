// Passes gpuscope's own scopes on to another NVTX tool, such as Nsight Systems.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuscope::runtime {

// The scopes appear in the NVTX domain "gpuscope". The first call loads the tool.
void ForwardPush(absl::string_view name);
void ForwardPop();
uint64_t ForwardRangeStart(absl::string_view name);
void ForwardRangeEnd(uint64_t id);
void ForwardMark(absl::string_view name);

// Whether this argument of InitializeInjectionNvtx2 comes from the forwarder itself.
bool IsForwarder(void* get_export_table);

}  // namespace gpuscope::runtime
