// Turns chunks into the bytes of a trace file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/format/records.h"

struct ZSTD_CCtx_s;

namespace gpuscope::format {

class Encoder {
 public:
  Encoder();

  // The bytes to append to the file: a TraceFile of one frame.
  absl::StatusOr<std::string> Encode(const Chunk& chunk, uint64_t sequence);

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_;
};

}  // namespace gpuscope::format
