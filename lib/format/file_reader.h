// Finds the intact chunks in the bytes of a trace file.
#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "format/records.h"

namespace gpuscope::format {

struct ReadSummary {
  uint64_t chunks = 0;
  uint64_t gaps = 0;  // stretches that were damaged or missing; a cut-off last frame is not one
};

// Calls `visit` with each intact chunk, in order. Fails if there is none, if the file is in a later
// format, or if it unpacks to more than any real trace of its size.
absl::StatusOr<ReadSummary> ReadChunks(absl::string_view file,
                                       const std::function<void(Chunk&&)>& visit);

}  // namespace gpuscope::format
