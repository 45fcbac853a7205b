#include "tools/import/json/splitter.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gpuscope::import {
namespace {

constexpr int kMaxValueMib = 256;
constexpr int kMaxTextGib = 64;
constexpr int kEnd = -1;

constexpr std::array<bool, 256> ByteSet(absl::string_view bytes) {
  std::array<bool, 256> set{};
  for (const char byte : bytes) set[static_cast<unsigned char>(byte)] = true;
  return set;
}
constexpr auto kDelimiters = ByteSet("\"\\{}[]");
constexpr auto kSpaces = ByteSet(" \t\r\n");
constexpr auto kScalarEnds = ByteSet(" \t\r\n,:]}");

constexpr size_t kBlockBytes = 64;

// Where a block has each kind of delimiter: bit i stands for byte i.
struct DelimiterMasks {
  uint64_t quotes = 0, backslashes = 0, brackets = 0;
};

DelimiterMasks FindDelimiters(const char* block) {
  DelimiterMasks masks;
#ifdef __SSE2__
  for (size_t at = 0; at < kBlockBytes; at += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + at));
    const auto where = [at](__m128i among, char byte) {
      return static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(among, _mm_set1_epi8(byte))))
             << at;
    };
    // Setting this bit turns '[' and ']' into '{' and '}', which halves the comparisons.
    const __m128i braces = _mm_or_si128(bytes, _mm_set1_epi8('{' - '['));
    masks.quotes |= where(bytes, '"');
    masks.backslashes |= where(bytes, '\\');
    masks.brackets |= where(braces, '{') | where(braces, '}');
  }
#else
  for (size_t at = 0; at < kBlockBytes; ++at) {
    const char byte = block[at];
    if (!kDelimiters[static_cast<unsigned char>(byte)]) continue;
    (byte == '"'    ? masks.quotes
     : byte == '\\' ? masks.backslashes
                    : masks.brackets) |= uint64_t{1} << at;
  }
#endif
  return masks;
}

// Finds the end of one string, object or array, over any number of calls.
class ValueScanner {
 public:
  // `text` starts with the value. Returns the value's size, or nullopt if the value goes on past
  // `text`: then call again with more text, and the scan resumes.
  std::optional<size_t> Scan(absl::string_view text) {
    while (scanned_ < text.size()) {
      const size_t end = std::min(scanned_ + kBlockBytes, text.size());
      if (end - scanned_ == kBlockBytes && text[0] != '"') {
        if (const DelimiterMasks masks = FindDelimiters(text.data() + scanned_);
            masks.backslashes == 0) {
          if (EndsInBlock(text, masks)) return scanned_;
          continue;
        }
      }
      if (EndsBefore(text, end)) return scanned_;
    }
    return std::nullopt;
  }

 private:
  void CountBracket(char byte) { depth_ += byte == '{' || byte == '[' ? 1 : -1; }

  // The fast path, for a full block of an object or array that has no backslash. Returns whether
  // the value ends in the block.
  bool EndsInBlock(absl::string_view text, const DelimiterMasks& masks) {
    // A prefix XOR of the quotes sets the bits of the bytes that are inside a string.
    uint64_t in_strings = masks.quotes ^ (in_string_ ? 1 : 0);
    for (size_t shift = 1; shift < kBlockBytes; shift *= 2) in_strings ^= in_strings << shift;
    for (uint64_t brackets = masks.brackets & ~in_strings; brackets != 0;
         brackets &= brackets - 1) {
      const size_t at = scanned_ + __builtin_ctzll(brackets);
      CountBracket(text[at]);
      if (depth_ != 0) continue;
      scanned_ = at + 1;
      return true;
    }
    in_string_ = in_strings >> (kBlockBytes - 1) != 0;
    scanned_ += kBlockBytes;
    return false;
  }

  // The slow path, a byte at a time. Returns whether the value ends before `end`.
  bool EndsBefore(absl::string_view text, size_t end) {
    while (scanned_ < end) {
      const char byte = text[scanned_++];
      if (!kDelimiters[static_cast<unsigned char>(byte)]) continue;
      if (byte == '"') {
        in_string_ = !in_string_;
      } else if (in_string_) {
        if (byte == '\\') ++scanned_;
      } else if (byte != '\\') {
        CountBracket(byte);
      }
      if (depth_ == 0 && !in_string_) return true;
    }
    return false;
  }

  size_t scanned_ = 0;
  int64_t depth_ = 0;
  bool in_string_ = false;
};

class Splitter {
 public:
  Splitter(ByteSource& source, const JsonVisitor& visitor) : source_(source), visitor_(visitor) {}

  absl::StatusOr<JsonOutline> Run() {
    while (Rest().size() < kByteOrderMark.size() && Fill()) continue;
    if (absl::StartsWith(Rest(), kByteOrderMark)) next_ += kByteOrderMark.size();
    // Chrome's format lets a bare array go unclosed.
    const bool whole = Peek() == '[' ? ReadEvents() != Ending::kInEvent : ReadMembers();
    if (Peek() != kEnd) FailExpecting("the end of the file");
    if (!status_.ok()) return status_;
    return JsonOutline{has_events_, !whole || source_.CutShort(), is_open_};
  }

 private:
  enum class Ending { kClosed, kBetweenEvents, kInEvent };

  absl::string_view Rest() const { return {buffer_.data() + next_, size_ - next_}; }

  void Fail(const absl::Status& status) {
    status_.Update(status);
    next_ = size_;
  }

  void FailExpecting(absl::string_view expected) {
    Fail(absl::InvalidArgumentError(absl::StrCat("its JSON is malformed at byte ",
                                                 buffer_offset_ + next_, ": expected ", expected)));
  }

  // Adds a block to Rest(). False at the end, and after any error.
  bool Fill() {
    if (!status_.ok()) return false;
    const absl::StatusOr<absl::string_view> block = source_.Next();
    if (!block.ok()) Fail(block.status());
    if (Rest().size() > size_t{kMaxValueMib} << 20 || buffer_offset_ > uint64_t{kMaxTextGib}
                                                                           << 30) {
      Fail(absl::ResourceExhaustedError(absl::StrCat("it is over the limit of ", kMaxTextGib,
                                                     " GiB of JSON, or of ", kMaxValueMib,
                                                     " MiB for one value")));
    }
    if (!status_.ok() || block->empty()) return false;
    if (next_ > 0) std::memmove(buffer_.data(), buffer_.data() + next_, size_ - next_);
    size_ -= next_;
    buffer_offset_ += next_;
    next_ = 0;
    buffer_.resize(std::max(buffer_.size(), size_ + block->size() + kJsonPadding));
    std::memcpy(buffer_.data() + size_, block->data(), block->size());
    size_ += block->size();
    return true;
  }

  // The next byte that is not a space.
  int Peek() {
    do {
      for (; next_ < size_; ++next_) {
        const auto byte = static_cast<unsigned char>(buffer_[next_]);
        if (!kSpaces[byte]) return byte;
      }
    } while (Fill());
    return kEnd;
  }

  bool Take(char byte) {
    if (Peek() != byte) return false;
    ++next_;
    return true;
  }

  // Returns nullopt if the file ends inside the value. The result is valid until the next Fill.
  std::optional<absl::string_view> TakeValue() {
    const int first = Peek();
    const bool is_scalar = first != '"' && first != '{' && first != '[';
    ValueScanner scanner;
    size_t scalar_size = 0;
    do {
      const absl::string_view rest = Rest();
      std::optional<size_t> size;
      if (!is_scalar) size = scanner.Scan(rest);
      for (; is_scalar && !size && scalar_size < rest.size(); ++scalar_size) {
        if (kScalarEnds[static_cast<unsigned char>(rest[scalar_size])]) size = scalar_size;
      }
      if (size) {
        next_ += *size;
        return rest.substr(0, *size);
      }
    } while (Fill());
    next_ = size_;
    return std::nullopt;
  }

  // Commas may be missing, doubled or left at the end.
  Ending ReadEvents() {
    has_events_ = Take('[');
    for (;;) {
      while (Take(',')) continue;
      if (Take(']')) return Ending::kClosed;
      if (Peek() != '{' && Peek() != kEnd) FailExpecting("an event");
      is_open_ = Peek() == kEnd;
      if (is_open_) return Ending::kBetweenEvents;
      const std::optional<absl::string_view> event = TakeValue();
      if (!event) return Ending::kInEvent;
      if (absl::Status status = visitor_.event(*event); !status.ok()) Fail(status);
    }
  }

  // Returns false if the file ends inside a member, or before its events.
  bool ReadMembers() {
    if (!Take('{')) FailExpecting("{ or [");
    for (;;) {
      while (Take(',')) continue;
      if (Take('}')) return true;
      if (Peek() == kEnd) return has_events_;
      if (Peek() != '"') FailExpecting("a key");
      const std::optional<absl::string_view> quoted = TakeValue();
      if (!quoted) return false;
      const std::string key(quoted->substr(1, quoted->size() - 2));
      if (!Take(':') && Peek() != kEnd) FailExpecting("a colon");
      if (key == "traceEvents" && Peek() == '[') {
        if (ReadEvents() != Ending::kClosed) return false;
      } else if (const std::optional<absl::string_view> value = TakeValue()) {
        visitor_.member(key, *value);
      } else {
        return false;
      }
    }
  }

  ByteSource& source_;
  const JsonVisitor& visitor_;
  std::string buffer_;  // `size_` bytes of text, then padding
  size_t size_ = 0;
  size_t next_ = 0;
  uint64_t buffer_offset_ = 0;  // the file offset of the buffer's first byte
  bool has_events_ = false;
  bool is_open_ = false;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<JsonOutline> SplitJson(ByteSource& source, const JsonVisitor& visitor) {
  return Splitter(source, visitor).Run();
}

bool StartsWithWholeValue(absl::string_view text) { return ValueScanner().Scan(text).has_value(); }

}  // namespace gpuscope::import
