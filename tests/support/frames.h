// Packs and unpacks frames by hand, so that a test can put anything in one.
#pragma once

#include <zstd.h>

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "core/format/frame.h"
#include "trace.pb.h"

namespace gpuscope::testing {

// A file of one frame that holds `plain`, with a right checksum.
inline std::string FrameAround(absl::string_view plain, uint64_t sequence = 0) {
  pb::TraceFile file;
  pb::Frame& frame = *file.add_frames();
  frame.set_magic(format::kMagic);
  frame.set_sequence(sequence);
  std::string& packed = *frame.mutable_zstd_chunk();
  packed.resize(ZSTD_compressBound(plain.size()));
  ZSTD_CCtx* const compressor = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
  packed.resize(
      ZSTD_compress2(compressor, packed.data(), packed.size(), plain.data(), plain.size()));
  ZSTD_freeCCtx(compressor);
  return file.SerializeAsString();
}

// The first chunk of an undamaged file, serialized.
inline std::string FirstChunkOf(const std::string& bytes) {
  pb::TraceFile file;
  file.ParseFromString(bytes);
  const std::string& packed = file.frames(0).zstd_chunk();
  std::string plain(ZSTD_getFrameContentSize(packed.data(), packed.size()), '\0');
  ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size());
  return plain;
}

}  // namespace gpuscope::testing
