#include "tools/import/json/value_scanner.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>

#include "absl/strings/match.h"

namespace gpuscope::import {
namespace {

constexpr size_t kBlockBytes = 64;

bool IsBracketOrP(char byte) {
  return byte == '{' || byte == '}' || byte == '[' || byte == ']' || byte == 'p';
}

bool StartsWithPhase(absl::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text[0]) <= ' ') text.remove_prefix(1);
  return absl::StartsWith(text, "\"ph\"");
}

}  // namespace

// Where a block has each kind of delimiter: bit i stands for byte i.
struct ValueScanner::DelimiterMasks {
  uint64_t quotes = 0, backslashes = 0, brackets_and_ps = 0;
};

inline ValueScanner::DelimiterMasks ValueScanner::FindDelimiters(const char* block) {
  DelimiterMasks masks;
#ifdef __SSE2__
  for (size_t at = 0; at < kBlockBytes; at += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + at));
    const auto equal = [](__m128i among, char byte) {
      return _mm_cmpeq_epi8(among, _mm_set1_epi8(byte));
    };
    const auto bits = [at](__m128i matches) {
      return static_cast<uint64_t>(_mm_movemask_epi8(matches)) << at;
    };
    // Setting this bit turns '[' and ']' into '{' and '}', which halves the comparisons.
    const __m128i braces = _mm_or_si128(bytes, _mm_set1_epi8('{' - '['));
    masks.quotes |= bits(equal(bytes, '"'));
    masks.backslashes |= bits(equal(bytes, '\\'));
    masks.brackets_and_ps |=
        bits(_mm_or_si128(_mm_or_si128(equal(braces, '{'), equal(braces, '}')), equal(bytes, 'p')));
  }
#else
  for (size_t at = 0; at < kBlockBytes; ++at) {
    masks.quotes |= uint64_t{block[at] == '"'} << at;
    masks.backslashes |= uint64_t{block[at] == '\\'} << at;
    masks.brackets_and_ps |= uint64_t{IsBracketOrP(block[at])} << at;
  }
#endif
  return masks;
}

inline std::optional<size_t> ValueScanner::OnDelimiter(absl::string_view text, size_t at) {
  const char byte = text[at];
  if (byte != 'p') depth_ += byte == '{' || byte == '[' ? 1 : -1;
  if (mode_ == kStrict && (byte == 'p' || (depth_ == 0 && (byte == '}') != (text[0] == '{')) ||
                           (byte == '{' && depth_ > 1 && StartsWithPhase(text.substr(at + 1))))) {
    return 0;
  }
  return depth_ == 0 ? std::optional(at + 1) : std::nullopt;
}

// The fast path, for a full block of an object or array that has no backslash.
inline std::optional<size_t> ValueScanner::ScanBlock(absl::string_view text,
                                                     const DelimiterMasks& masks) {
  // A prefix XOR of the quotes sets the bits of the bytes that are inside a string.
  uint64_t in_strings = masks.quotes ^ (in_string_ ? 1 : 0);
  for (size_t shift = 1; shift < kBlockBytes; shift *= 2) in_strings ^= in_strings << shift;
  for (uint64_t left = masks.brackets_and_ps & ~in_strings; left != 0; left &= left - 1) {
    if (const auto size = OnDelimiter(text, scanned_ + __builtin_ctzll(left))) return size;
  }
  in_string_ = in_strings >> (kBlockBytes - 1) != 0;
  scanned_ += kBlockBytes;
  return std::nullopt;
}

// The slow path, a byte at a time up to `end`.
std::optional<size_t> ValueScanner::ScanBytes(absl::string_view text, size_t end) {
  while (scanned_ < end) {
    const char byte = text[scanned_++];
    if (byte == '"') {
      in_string_ = !in_string_;
      if (depth_ == 0 && !in_string_) return scanned_;
    } else if (in_string_) {
      if (byte == '\\') ++scanned_;
    } else if (IsBracketOrP(byte)) {
      if (const auto size = OnDelimiter(text, scanned_ - 1)) return size;
    }
  }
  return std::nullopt;
}

std::optional<size_t> ValueScanner::Scan(absl::string_view text) {
  while (scanned_ < text.size()) {
    const size_t end = std::min(scanned_ + kBlockBytes, text.size());
    if (end - scanned_ == kBlockBytes && text[0] != '"') {
      if (const DelimiterMasks masks = FindDelimiters(text.data() + scanned_);
          masks.backslashes == 0) {
        if (const auto size = ScanBlock(text, masks)) return size;
        continue;
      }
    }
    if (const auto size = ScanBytes(text, end)) return size;
  }
  return std::nullopt;
}

}  // namespace gpuscope::import
