// What the writer and the reader of a trace file agree on, beyond trace.proto.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuscope::format {

inline constexpr uint32_t kFormatVersion = 1;
inline constexpr absl::string_view kFileSuffix = ".gpuscope.pb";

inline constexpr uint64_t kMagic = 0x45504F4353555047;
// Frame.magic as it lies in the file, with its tag.
inline constexpr absl::string_view kMagicField = "\x09GPUSCOPE";

// Several times what the library ever writes. Readers refuse more.
inline constexpr size_t kMaxChunkBytes = size_t{32} << 20;

inline constexpr uint64_t kMaxFileBytes = uint64_t{8} << 30;

// Readers refuse a large file that unpacks to more than this many times its size.
inline constexpr size_t kMaxExpansion = 1000;

}  // namespace gpuscope::format
