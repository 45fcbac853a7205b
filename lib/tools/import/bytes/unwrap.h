// Takes off what people and their tools wrap a trace in: gzip, and the encodings of text editors.
#pragma once

#include "absl/status/statusor.h"
#include "tools/import/bytes/byte_source.h"

namespace gpuscope::import {

struct Unwrapped {
  Source source;         // if text, UTF-8
  bool changed = false;  // its bytes are not those of the file
};

absl::StatusOr<Unwrapped> Unwrap(Source source);

}  // namespace gpuscope::import
