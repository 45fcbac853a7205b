#include "tools/import/json/splitter.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tools/import/json/repair.h"
#include "tools/import/json/value_scanner.h"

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
constexpr auto kSpaces = ByteSet(" \t\r\n");
constexpr auto kScalarEnds = ByteSet(" \t\r\n,:]}");

// False if a scan of a member's value ended at a bracket or a quote inside a badly written string.
bool CanFollowMember(absl::string_view text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  return text.empty() || text[0] == ',' || text[0] == '}';
}

class Splitter {
 public:
  Splitter(ByteSource& source, const JsonVisitor& visitor) : source_(source), visitor_(visitor) {}

  absl::StatusOr<JsonOutline> Run() {
    FillTo(kByteOrderMark.size());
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

  // Returns whether Rest() has `size` bytes now.
  bool FillTo(size_t size) {
    while (Rest().size() < size && Fill()) continue;
    return Rest().size() >= size;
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

  absl::string_view TakeBytes(size_t size) {
    next_ += size;
    return {buffer_.data() + next_ - size, size};
  }

  // The size of the next value, as a ValueScanner gives it, or nullopt if the file ends inside it.
  std::optional<size_t> Measure(ValueScanner::Mode mode) {
    const int first = Peek();
    const bool is_scalar = first != '"' && first != '{' && first != '[';
    ValueScanner scanner(mode);
    size_t scalar_size = 0;
    do {
      const absl::string_view rest = Rest();
      if (!is_scalar) {
        if (const std::optional<size_t> size = scanner.Scan(rest)) return size;
      }
      for (; is_scalar && scalar_size < rest.size(); ++scalar_size) {
        if (kScalarEnds[static_cast<unsigned char>(rest[scalar_size])]) return scalar_size;
      }
    } while (Fill());
    return std::nullopt;
  }

  // Takes the next value if its brackets and quotes look right.
  template <bool (*CanFollow)(absl::string_view)>
  std::optional<absl::string_view> TakeIntact() {
    const size_t size = Measure(ValueScanner::kStrict).value_or(0);
    if (size == 0) return std::nullopt;
    FillTo(size + kRepairLookaheadBytes);
    if (!status_.ok() || !CanFollow(Rest().substr(size, kRepairLookaheadBytes)))
      return std::nullopt;
    return TakeBytes(size);
  }

  // Repairs the next value, without taking it. Doubling the text for each try keeps the time
  // linear.
  RepairedJson Repair() {
    for (bool has_more = true;; has_more = FillTo(2 * Rest().size() + kRepairLookaheadBytes)) {
      RepairedJson repair = RepairJson(Rest());
      if (!has_more || repair.bytes_read + kRepairLookaheadBytes < Rest().size()) return repair;
    }
  }

  absl::string_view TakeRepaired(const RepairedJson& repair) {
    next_ += repair.bytes_read;
    repaired_.assign(repair.text).append(kJsonPadding, ' ');
    return {repaired_.data(), repair.text.size()};
  }

  // Skips to the brace before the first "ph" at or after `from` that is not the next event's own.
  // Returns false if there is none.
  bool SkipToLaterEvent(size_t from) {
    constexpr absl::string_view kPhaseKey = "\"ph\"";
    size_t brace = from == 0 ? 0 : Rest().rfind('{', from - 1);  // the event's own, if no other
    for (size_t at = from; FillTo(at + kPhaseKey.size()); ++at) {
      if (Rest()[at] == '{') brace = at;
      if (brace == 0 || !absl::StartsWith(Rest().substr(at), kPhaseKey)) continue;
      next_ += brace;
      return true;
    }
    next_ = size_;
    return false;
  }

  // These two return nullopt if the file ends inside the value. A result is valid until the next
  // call.
  std::optional<absl::string_view> TakeEvent() {
    RepairedJson repair;
    if (Peek() == '{') {
      if (const auto event = TakeIntact<CanFollowBracket>()) return event;
      repair = Repair();
    }
    if (repair.ok) return TakeRepaired(repair);
    if (!SkipToLaterEvent(repair.bytes_read)) return std::nullopt;
    return TakeRepaired({false, 0, "{"});  // malformed, so that the visitor counts it
  }

  std::optional<absl::string_view> TakeMember() {
    if (const auto value = TakeIntact<CanFollowMember>()) return value;
    const RepairedJson repair = Repair();
    if (repair.ok) return TakeRepaired(repair);
    // A program can add any text as metadata, and matching its brackets may still get past it.
    const std::optional<size_t> size = Measure(ValueScanner::kLenient);
    if (size && *size >= repair.bytes_read) return TakeBytes(*size);
    if (size && repair.bytes_read < Rest().size()) FailExpecting("a value");
    next_ = size_;
    return std::nullopt;
  }

  // Commas may be missing, doubled or left at the end. A damaged event can leave its brace behind.
  Ending ReadEvents() {
    has_events_ = Take('[');
    for (bool is_first = true;; is_first = false) {
      while (Take(',') || (!is_first && Take('}'))) continue;
      if (Take(']')) return Ending::kClosed;
      if (is_first && Peek() != '{' && Peek() != kEnd) FailExpecting("an event");
      is_open_ = Peek() == kEnd;
      if (is_open_) return Ending::kBetweenEvents;
      const std::optional<absl::string_view> event = TakeEvent();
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
      const std::optional<size_t> size = Measure(ValueScanner::kLenient);
      if (!size) {
        next_ = size_;
        return false;
      }
      const std::string key(TakeBytes(*size).substr(1, *size - 2));
      if (!Take(':') && Peek() != kEnd) FailExpecting("a colon");
      if (key == "traceEvents" && Peek() == '[') {
        if (ReadEvents() != Ending::kClosed) return false;
      } else if (const std::optional<absl::string_view> value = TakeMember()) {
        visitor_.member(key, *value);
      } else {
        return false;
      }
    }
  }

  ByteSource& source_;
  const JsonVisitor& visitor_;
  std::string buffer_;  // `size_` bytes of text, then padding
  std::string repaired_;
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

bool StartsWithWholeValue(absl::string_view text) {
  return ValueScanner(ValueScanner::kLenient).Scan(text).has_value();
}

}  // namespace gpuscope::import
