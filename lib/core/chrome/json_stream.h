// Writes a large JSON text in pieces. The caller supplies the punctuation.
#pragma once

#include <charconv>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/base/text.h"

namespace gpuscope::chrome {

using Sink = std::function<absl::Status(absl::string_view)>;

// Users' text, to be quoted and escaped.
struct Quoted {
  absl::string_view text;
};

// Nanoseconds, not negative, to be written exactly as microseconds.
struct Micros {
  int64_t ns;
};

namespace detail {

// Each piece becomes text or a number, whose size is bounded before anything is written.
inline absl::string_view Prepare(absl::string_view raw) { return raw; }
inline Micros Prepare(Micros time) { return time; }
inline std::string Prepare(Quoted quoted) {
  std::string text;
  base::AppendJsonString(quoted.text, text);
  return text;
}
template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
Number Prepare(Number number) {
  return number;
}

inline constexpr size_t kMaxNumberBytes = 32;

template <class Piece>
size_t MaxBytes(const Piece& piece) {
  if constexpr (std::is_convertible_v<Piece, absl::string_view>) {
    return piece.size();
  } else {
    return kMaxNumberBytes;
  }
}

// Inlined, so that a literal is copied with no call.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline char* Put(char* out, absl::string_view raw) {
  if (!raw.empty()) std::memcpy(out, raw.data(), raw.size());
  return out + raw.size();
}

// Ignores the host's locale. A double must be finite.
template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
char* Put(char* out, Number number) {
  return std::to_chars(out, out + kMaxNumberBytes, number).ptr;
}

inline char* Put(char* out, Micros time) {
  const auto ns = static_cast<uint64_t>(time.ns);
  const auto fraction = static_cast<uint32_t>(ns % 1000);
  out = Put(out, ns / 1000);
  *out++ = '.';
  *out++ = static_cast<char>('0' + fraction / 100);
  *out++ = static_cast<char>('0' + fraction / 10 % 10);
  *out++ = static_cast<char>('0' + fraction % 10);
  return out;
}

// Writes after the first `used_bytes` of `buffer`, growing it if need be. Returns the bytes used.
template <class... Pieces>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline size_t PutAll(std::string& buffer, size_t used_bytes,
                                                  const Pieces&... pieces) {
  const size_t max_bytes = (used_bytes + ... + MaxBytes(pieces));
  if (max_bytes > buffer.size()) buffer.resize(max_bytes);
  char* out = buffer.data() + used_bytes;
  ((out = Put(out, pieces)), ...);
  return static_cast<size_t>(out - buffer.data());
}

}  // namespace detail

// Joins the pieces: text as it is, and numbers, Quoted and Micros as JSON.
template <class... Pieces>
std::string Json(const Pieces&... pieces) {
  std::string out;
  out.resize(detail::PutAll(out, 0, detail::Prepare(pieces)...));
  return out;
}

class JsonStream {
 public:
  JsonStream(Sink sink, size_t buffer_bytes)
      : sink_(std::move(sink)),
        buffer_bytes_(buffer_bytes),
        buffer_(buffer_bytes + kSlackBytes, '\0') {}

  template <class... Pieces>
  ABSL_ATTRIBUTE_ALWAYS_INLINE void Write(const Pieces&... pieces) {
    used_bytes_ = detail::PutAll(buffer_, used_bytes_, detail::Prepare(pieces)...);
    if (used_bytes_ >= buffer_bytes_) Flush();
  }

  // After the sink's first failure, nothing more is passed to it.
  const absl::Status& Flush() {
    if (status_.ok()) status_ = sink_({buffer_.data(), used_bytes_});
    used_bytes_ = 0;
    return status_;
  }

 private:
  static constexpr size_t kSlackBytes = 8 << 10;  // for the write that fills the buffer

  const Sink sink_;
  const size_t buffer_bytes_;
  std::string buffer_;
  size_t used_bytes_ = 0;
  absl::Status status_;
};

}  // namespace gpuscope::chrome
