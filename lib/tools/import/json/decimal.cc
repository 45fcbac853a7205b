#include "tools/import/json/decimal.h"

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace gpuscope::import {
namespace {

absl::string_view TakeDigits(absl::string_view& text) {
  size_t size = 0;
  while (size < text.size() && text[size] >= '0' && text[size] <= '9') ++size;
  const absl::string_view digits = text.substr(0, size);
  text.remove_prefix(size);
  return digits;
}

// The fast path: unsigned digits with at most one decimal point, which need no rounding.
std::optional<int64_t> ParsePlain(absl::string_view text, int scale) {
  constexpr size_t kMaxPlainLength = 18;  // so many digits cannot overflow
  if (text.empty() || text.size() > kMaxPlainLength) return std::nullopt;
  int64_t value = 0;
  size_t fraction = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (const auto digit = static_cast<unsigned char>(text[i] - '0'); digit < 10) {
      value = value * 10 + digit;
    } else if (text[i] == '.' && i > 0 && fraction == 0) {
      fraction = text.size() - 1 - i;
    } else {
      return std::nullopt;
    }
  }
  scale -= static_cast<int>(fraction);
  for (; scale > 0; --scale) {
    if (__builtin_mul_overflow(value, 10, &value)) return std::nullopt;
  }
  return scale == 0 ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<int64_t> ParseDecimal(absl::string_view text, int scale) {
  if (const std::optional<int64_t> plain = ParsePlain(text, scale)) return plain;
  constexpr int kMaxExponent = 400;
  const bool negative = !text.empty() && text.front() == '-';
  if (negative) text.remove_prefix(1);
  const absl::string_view whole = TakeDigits(text);
  const absl::string_view fraction = absl::ConsumePrefix(&text, ".") ? TakeDigits(text) : "";
  if (whole.empty()) return std::nullopt;
  int exponent = 0;
  if (!text.empty() && ((text.front() != 'e' && text.front() != 'E') ||
                        !absl::SimpleAtoi(text.substr(1), &exponent) || exponent > kMaxExponent ||
                        exponent < -kMaxExponent)) {
    return std::nullopt;
  }
  const auto digit = [&](size_t i) {
    if (i < whole.size()) return whole[i] - '0';
    return i - whole.size() < fraction.size() ? fraction[i - whole.size()] - '0' : 0;
  };
  const int64_t kept = static_cast<int64_t>(whole.size()) + scale + exponent;
  int64_t value = 0;
  for (int64_t i = 0; i < kept; ++i) {
    if (__builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, digit(i), &value)) {
      return std::nullopt;
    }
  }
  if (kept >= 0 && digit(kept) >= 5 && value < INT64_MAX) ++value;
  return negative ? -value : value;
}

}  // namespace gpuscope::import
