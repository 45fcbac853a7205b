// Turns one frame back into a chunk, trusting nothing in it.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "format/records.h"

namespace gpuscope::format {

struct DecodedFrame {
  Chunk chunk;
  uint64_t sequence = 0;
  size_t plain_bytes = 0;  // the chunk's size before compression
};

// `bytes` is a serialized pb::Frame. Damage gives DataLoss; a later format gives Unimplemented.
absl::StatusOr<DecodedFrame> DecodeFrame(absl::string_view bytes);

}  // namespace gpuscope::format
