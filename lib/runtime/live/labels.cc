#include "runtime/live/labels.h"

#include "absl/strings/str_cat.h"

namespace gpuscope::runtime {

uint64_t Fingerprint(absl::string_view text, uint64_t prefix) {
  uint64_t hash = prefix;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  return hash;
}

std::string Shortened(std::string text, uint64_t fingerprint) {
  if (text.size() <= kMaxLivePathBytes) return text;
  constexpr size_t kEndBytes = (kMaxLivePathBytes - 24) / 2;
  const auto character_at = [&](size_t at) {
    while ((static_cast<uint8_t>(text[at]) & 0xc0) == 0x80) --at;
    return at;
  };
  return absl::StrCat(text.substr(0, character_at(kEndBytes)), "~",
                      absl::Hex(fingerprint, absl::kZeroPad16), "~",
                      text.substr(character_at(text.size() - kEndBytes)));
}

}  // namespace gpuscope::runtime
