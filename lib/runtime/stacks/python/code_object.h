// Reads the parts of a code object that decide what its frames are called.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/base/attributes.h"
#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/text.h"
#include "runtime/stacks/python/checksum.h"
#include "runtime/stacks/python/interpreter.h"
#include "runtime/stacks/python/memory.h"

namespace gpuscope::runtime::python {

inline constexpr size_t kMaxNameCharacters = 2048;

template <class Memory>
class CodeObject {
 public:
  // `fields` is the object at `address`, or a copy of it.
  CodeObject(const Layout& layout, uintptr_t address, const char* fields, Memory& memory)
      : layout_(layout), address_(address), fields_(fields), memory_(memory) {}

  int minor_version() const { return layout_.minor_version; }
  uintptr_t name() const { return FieldAt<uintptr_t>(fields_, layout_.code.name); }
  uintptr_t file() const { return FieldAt<uintptr_t>(fields_, layout_.code.file); }
  uint32_t first_line() const { return FieldAt<uint32_t>(fields_, layout_.code.first_line); }

  // Stands for one instruction of the object.
  uint64_t Key(int64_t instruction) const {
    return MixWords(address_ ^ (file() << 16), static_cast<uint64_t>(instruction) << 32 | serial());
  }

  // Code that is freed and made again often lands at the same address, and so do its strings.
  // Without a serial number, only the contents can tell the object from an earlier one.
  ABSL_ATTRIBUTE_ALWAYS_INLINE uint64_t Fingerprint(uint64_t key, size_t table_bytes) const {
    if (serial() != 0) return key;
    Checksum sum;
    const uint64_t hashes = AddString(name(), sum) * 3 + AddString(file(), sum);
    const absl::string_view table = LineTable(table_bytes);
    if (table.data() != nullptr) sum.Add(table.data(), table.size());
    return sum.Finish() + hashes + (key ^ (uint64_t{first_line()} << 40));
  }

  // Its data is null if it cannot be read.
  ABSL_ATTRIBUTE_ALWAYS_INLINE absl::string_view LineTable(size_t max_bytes) const {
    const auto address = FieldAt<uintptr_t>(fields_, layout_.code.line_table);
    const char* const header = memory_.View(address, kBytesData);
    if (header == nullptr) return {};
    return TextAt(address + kBytesData,
                  std::min(FieldAt<size_t>(header, kObjectLength), max_bytes));
  }

  // Cuts the text short if `out` is too small.
  std::optional<absl::string_view> Utf8(uintptr_t string, absl::Span<char> out) const {
    const char* const header = memory_.View(string, layout_.string.ascii_bytes);
    if (header == nullptr) return std::nullopt;
    const size_t width_bytes = WidthBytes(header);
    const bool is_string = !IsCompact(header) || FieldAt<uintptr_t>(header, kObjectType) ==
                                                     FoundInterpreter()->string_type;
    if (!is_string || (width_bytes != 1 && width_bytes != 2 && width_bytes != 4))
      return std::nullopt;
    const size_t bytes = CharacterBytes(header);
    const char* const text = memory_.View(AddressOfCharacters(string, header), bytes);
    if (text == nullptr) return std::nullopt;
    size_t used = 0;
    for (size_t at = 0; at < bytes; at += width_bytes) {
      char32_t character = 0;
      std::memcpy(&character, text + at, width_bytes);
      char encoded[base::kMaxUtf8Bytes];
      const size_t size = base::EncodeUtf8(character, encoded);
      if (size > out.size() - used) break;
      std::copy_n(encoded, size, out.data() + used);
      used += size;
    }
    return absl::string_view(out.data(), used);
  }

 private:
  // From 3.12 each code object has one. It is 0 once the numbers have run out.
  uint32_t serial() const {
    return layout_.code.version == kAbsent ? 0 : FieldAt<uint32_t>(fields_, layout_.code.version);
  }

  static size_t WidthBytes(const char* string) { return string[kStringState] >> 2 & 7; }
  static bool IsCompact(const char* string) { return (string[kStringState] & 32) != 0; }
  static bool IsAscii(const char* string) { return (string[kStringState] & 64) != 0; }
  static size_t CharacterBytes(const char* string) {
    return std::min(FieldAt<size_t>(string, kObjectLength), kMaxNameCharacters) *
           WidthBytes(string);
  }

  uintptr_t AddressOfCharacters(uintptr_t string, const char* header) const {
    const auto& sizes = layout_.string;
    if (IsCompact(header))
      return string + (IsAscii(header) ? sizes.ascii_bytes : sizes.compact_bytes);
    // A subclass of str keeps them elsewhere.
    const char* const pointer = memory_.View(string + sizes.compact_bytes, sizeof(uintptr_t));
    return pointer == nullptr ? 0 : FieldAt<uintptr_t>(pointer, 0);
  }

  // For text that follows its object's header, part of which a Checksum may read too.
  absl::string_view TextAt(uintptr_t address, size_t bytes) const {
    const char* const before =
        memory_.View(address - Checksum::kMinBytes, Checksum::kMinBytes + bytes);
    return before == nullptr ? absl::string_view()
                             : absl::string_view(before + Checksum::kMinBytes, bytes);
  }

  // Returns the string's own hash if it has one, and otherwise adds its characters to `sum`.
  ABSL_ATTRIBUTE_ALWAYS_INLINE uint64_t AddString(uintptr_t string, Checksum& sum) const {
    const char* const header = memory_.View(string, layout_.string.ascii_bytes);
    if (header == nullptr) return 0;
    if (const auto hash = FieldAt<int64_t>(header, kStringHash); hash != -1) return hash;
    const size_t bytes = CharacterBytes(header);
    const uintptr_t address = AddressOfCharacters(string, header);
    if (!IsCompact(header)) {
      const char* const text = memory_.View(address, bytes);
      return text == nullptr ? 0 : absl::HashOf(absl::string_view(text, bytes));
    }
    if (const absl::string_view text = TextAt(address, bytes); text.data() != nullptr)
      sum.Add(text.data(), bytes);
    return bytes;
  }

  const Layout& layout_;
  const uintptr_t address_;
  const char* const fields_;
  Memory& memory_;
};

}  // namespace gpuscope::runtime::python
