// Undoes the encodings in which a trace may arrive: decompresses gzip, and converts UTF-16 to
// UTF-8.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tools/import/bytes/byte_source.h"

namespace gpuscope::import {

struct Unwrapped {
  Source source;         // UTF-8, if it is text
  bool changed = false;  // whether the bytes were decompressed or converted
};

absl::StatusOr<Unwrapped> Unwrap(Source source);

// `progress` must outlive the source.
absl::StatusOr<Source> OpenUnwrapped(const std::string& path, Progress& progress);

}  // namespace gpuscope::import
