// Turns the program's names into text that is fit for a label.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace gpuscope::runtime {

inline constexpr size_t kMaxLivePathBytes = 256;
inline constexpr uint64_t kEmptyFingerprint = 0xcbf29ce484222325;

// FNV-1a, which is the same in every process, and can continue from the hash of a prefix.
uint64_t Fingerprint(absl::string_view text, uint64_t prefix = kEmptyFingerprint);

// `text` is valid UTF-8. If it is long, it keeps its two ends, with `fingerprint` between them so
// that it stays unique.
std::string Shortened(std::string text, uint64_t fingerprint);

}  // namespace gpuscope::runtime
