// Turns C++ names and key-value pairs into the types of the C interface. Not for direct use.
#ifndef GPUSCOPE_DETAIL_ARGUMENTS_H_
#define GPUSCOPE_DETAIL_ARGUMENTS_H_

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "gpuscope/c_api.h"

namespace gpuscope::detail {

template <class T>
inline constexpr bool kIsText = std::is_convertible_v<const T&, std::string_view>;

inline gpuscope_text ToText(const char* text) noexcept {
  return {text, text == nullptr ? 0 : std::char_traits<char>::length(text)};
}
inline gpuscope_text ToText(std::string_view text) noexcept { return {text.data(), text.size()}; }

// Any kind of string, with the place in the source that passed it.
struct Name {
  template <class T, class = std::enable_if_t<kIsText<T>>>
  Name(const T& name, const char* in_file = __builtin_FILE(),
       std::uint32_t at_line = __builtin_LINE()) noexcept
      : text(ToText(name)), file(in_file), line(at_line) {}

  gpuscope_text text;
  const char* file;
  std::uint32_t line;
};

template <class T>
void SetValue(gpuscope_arg& arg, const T& value) noexcept {
  if constexpr (kIsText<T>) {
    arg.type = GPUSCOPE_ARG_TEXT;
    arg.value.as_text = ToText(value);
  } else if constexpr (std::is_enum_v<T>) {
    SetValue(arg, static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    arg.type = GPUSCOPE_ARG_DOUBLE;
    arg.value.as_double = static_cast<double>(value);
  } else if constexpr (std::is_signed_v<T>) {
    arg.type = GPUSCOPE_ARG_INT;
    arg.value.as_int = +value;
  } else {
    static_assert(std::is_unsigned_v<T>, "a gpuscope argument is a number or a string");
    arg.type = GPUSCOPE_ARG_UINT;
    arg.value.as_uint = value;
  }
}

template <class Key, class Value, class... Rest>
void Fill(gpuscope_arg* args, const Key& key, const Value& value, const Rest&... rest) noexcept {
  static_assert(kIsText<Key>, "the key of a gpuscope argument is a string");
  args->key = ToText(key);
  SetValue(*args, value);
  if constexpr (sizeof...(rest) > 1) Fill(args + 1, rest...);
}

template <class... Args>
std::array<gpuscope_arg, sizeof...(Args) / 2> Pack(const Args&... args) noexcept {
  static_assert(sizeof...(args) % 2 == 0, "gpuscope arguments come in pairs: key, value");
  std::array<gpuscope_arg, sizeof...(Args) / 2> packed{};
  if constexpr (sizeof...(args) > 1) Fill(packed.data(), args...);
  return packed;
}

}  // namespace gpuscope::detail

#endif  // GPUSCOPE_DETAIL_ARGUMENTS_H_
