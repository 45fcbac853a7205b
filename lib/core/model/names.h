// How things in a trace are spelled for people. Where PyTorch has a spelling, it is used.
#pragma once

#include <cstdint>
#include <string>

#include "core/format/records.h"

namespace gpuscope::model {

// A kernel's demangled name, "Memcpy HtoD (Pinned -> Device)", "Memset (Device)" or "CUDA graph".
std::string OperationName(const format::Records& records, const format::Shape& shape);

absl::string_view OperationKindName(int kind);   // "memcpy"
absl::string_view DirectionName(int direction);  // "HtoD"
absl::string_view MemoryKindName(int kind);      // "Pinned"
absl::string_view SyncName(int kind);            // "Stream Sync"

// "step/attention"; empty for no scope.
std::string PathName(const format::Records& records, uint32_t path);

// Whether `name` is the path, or its last names.
bool PathEndsWith(const format::Records& records, uint32_t path, absl::string_view name);

// "decode (pid 41, rank 3 on node7)"
std::string ProcessName(const pb::Process& process);

}  // namespace gpuscope::model
