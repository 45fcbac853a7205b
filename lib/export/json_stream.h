// Writes a large JSON text in pieces. The caller supplies the punctuation.
#pragma once

#include <charconv>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/text.h"

namespace gpuscope::exporter {

using Sink = std::function<absl::Status(absl::string_view)>;

// Users' text, to be quoted and escaped.
struct Quoted {
  absl::string_view text;
};

// Nanoseconds, not negative, to be written exactly as microseconds.
struct Micros {
  int64_t ns;
};

inline void AppendPiece(std::string& out, absl::string_view raw) {
  out.append(raw.data(), raw.size());
}
inline void AppendPiece(std::string& out, Quoted quoted) {
  base::AppendJsonString(quoted.text, out);
}

// Whatever the host's locale. A double must be finite.
template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
void AppendPiece(std::string& out, Number number) {
  char digits[32];
  out.append(digits, std::to_chars(digits, digits + sizeof digits, number).ptr - digits);
}

inline void AppendPiece(std::string& out, Micros time) {
  AppendPiece(out, time.ns / 1000);
  const auto digit = [&](int64_t unit) { return static_cast<char>('0' + time.ns / unit % 10); };
  const char fraction[] = {'.', digit(100), digit(10), digit(1)};
  out.append(fraction, sizeof fraction);
}

template <class... Pieces>
std::string Json(const Pieces&... pieces) {
  std::string out;
  (AppendPiece(out, pieces), ...);
  return out;
}

class JsonStream {
 public:
  explicit JsonStream(Sink sink) : sink_(std::move(sink)) {}

  template <class... Pieces>
  void Write(const Pieces&... pieces) {
    (AppendPiece(buffer_, pieces), ...);
    if (buffer_.size() >= kBufferBytes) Flush();
  }

  // After the sink's first failure, nothing more is passed to it.
  const absl::Status& Flush() {
    if (status_.ok()) status_ = sink_(buffer_);
    buffer_.clear();
    return status_;
  }

 private:
  static constexpr size_t kBufferBytes = 128 << 10;

  const Sink sink_;
  std::string buffer_;
  absl::Status status_;
};

}  // namespace gpuscope::exporter
