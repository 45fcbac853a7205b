#include "runtime/stacks/python/locations.h"

#include <algorithm>
#include <atomic>

#include "absl/base/attributes.h"
#include "absl/base/casts.h"
#include "absl/hash/hash.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "runtime/stacks/python/line_tables.h"
#include "runtime/stacks/python/memory.h"

namespace gpuscope::runtime::python {
namespace {

constexpr size_t kLocationWays = 4;
constexpr size_t kMaxFunctionNameBytes = 256;
constexpr size_t kMaxFileNameBytes = 2048;

struct Characters {
  absl::string_view bytes;
  size_t width_bytes;
};

// Reads the parts of one code object that its locations depend on.
template <class Memory>
class CodeObject {
 public:
  CodeObject(const Interpreter& python, const Instruction& at, Memory& memory)
      : python_(python), at_(at), memory_(memory) {}

  uintptr_t name() const { return FieldAt<uintptr_t>(at_.code, layout().name); }
  uintptr_t file() const { return FieldAt<uintptr_t>(at_.code, layout().file); }
  uint32_t first_line() const { return FieldAt<uint32_t>(at_.code, layout().first_line); }

  // Code that is freed and made again often lands at the same address, and so do its strings.
  // From 3.12 each code object has a serial number, which is 0 once the numbers have run out.
  uint32_t serial() const {
    return layout().version == kAbsent ? 0 : FieldAt<uint32_t>(at_.code, layout().version);
  }

  uint64_t Key() const {
    return absl::HashOf(at_.code_address, file(),
                        static_cast<uint64_t>(at_.index) << 32 | serial());
  }

  // Without a serial number, only the contents can tell the object from an earlier one.
  uint64_t Fingerprint(uint64_t key, size_t table_bytes) const {
    if (serial() != 0) return key;
    return absl::HashOf(key, first_line(), HashOfString(name()), HashOfString(file()),
                        LineTable(table_bytes).value_or(""));
  }

  std::optional<absl::string_view> LineTable(size_t max_bytes) const {
    const auto address = FieldAt<uintptr_t>(at_.code, layout().line_table);
    const char* const header = memory_.View(address, kBytesData);
    if (header == nullptr) return std::nullopt;
    return Bytes(address + kBytesData, std::min(FieldAt<size_t>(header, kObjectLength), max_bytes));
  }

  // Cuts the text short if `out` is too small.
  std::optional<absl::string_view> Utf8(uintptr_t string, absl::Span<char> out) const {
    const std::optional<Characters> text = CharactersOf(string);
    if (!text) return std::nullopt;
    size_t used = 0;
    for (size_t at = 0; at < text->bytes.size(); at += text->width_bytes) {
      char32_t character = 0;
      std::memcpy(&character, text->bytes.data() + at, text->width_bytes);
      char encoded[base::kMaxUtf8Bytes];
      const size_t size = base::EncodeUtf8(character, encoded);
      if (size > out.size() - used) break;
      std::copy_n(encoded, size, out.data() + used);
      used += size;
    }
    return absl::string_view(out.data(), used);
  }

 private:
  const auto& layout() const { return python_.layout.code; }

  std::optional<absl::string_view> Bytes(uintptr_t address, size_t size) const {
    const char* const data = memory_.View(address, size);
    return data == nullptr ? std::nullopt : std::optional(absl::string_view(data, size));
  }

  uint64_t HashOfString(uintptr_t string) const {
    const char* const header = memory_.View(string, kStringState);
    if (header == nullptr) return 0;
    if (const auto hash = FieldAt<int64_t>(header, kStringHash); hash != -1) return hash;
    const std::optional<Characters> text = CharactersOf(string);
    return text ? absl::HashOf(text->bytes) : 0;
  }

  std::optional<Characters> CharactersOf(uintptr_t string) const {
    const auto& sizes = python_.layout.string;
    const char* const header = memory_.View(string, sizes.ascii_bytes);
    if (header == nullptr) return std::nullopt;
    const auto state = FieldAt<uint8_t>(header, kStringState);
    const size_t width_bytes = state >> 2 & 7;
    const bool is_compact = (state & 32) != 0, is_ascii = (state & 64) != 0;
    if (width_bytes != 1 && width_bytes != 2 && width_bytes != 4) return std::nullopt;
    uintptr_t data = string + (is_compact && is_ascii ? sizes.ascii_bytes : sizes.compact_bytes);
    if (!is_compact) {  // a subclass of str, whose characters are elsewhere
      const char* const pointer = memory_.View(data, sizeof data);
      if (pointer == nullptr) return std::nullopt;
      data = FieldAt<uintptr_t>(pointer, 0);
    } else if (FieldAt<uintptr_t>(header, kObjectType) != python_.string_type) {
      return std::nullopt;
    }
    const size_t length = std::min(FieldAt<size_t>(header, kObjectLength), kMaxFileNameBytes);
    const std::optional<absl::string_view> bytes = Bytes(data, length * width_bytes);
    return bytes ? std::optional(Characters{*bytes, width_bytes}) : std::nullopt;
  }

  const Interpreter& python_;
  const Instruction& at_;
  Memory& memory_;
};

uint32_t TagOfKey(uint64_t key) { return static_cast<uint32_t>(key) | 1; }

}  // namespace

// All zero while unused. Threads may write an entry at once: a mixture fails the check.
struct Locations::Entry {
  std::atomic<uint32_t> tag;
  std::atomic<uint32_t> table_bytes;
  std::atomic<uint64_t> frame;
  std::atomic<uint64_t> check;  // the fingerprint, xor the frame
};

Locations::Locations(size_t bytes, NameRegistry& registry)
    : memory_(std::max(bytes, kLocationWays * sizeof(Entry))), registry_(registry) {}

absl::Span<Locations::Entry> Locations::Candidates(uint64_t key) {
  const size_t starts = memory_.size() / sizeof(Entry) - kLocationWays + 1;
  return {reinterpret_cast<Entry*>(memory_.data()) + ((key >> 32) * starts >> 32), kLocationWays};
}

template <class Memory>
std::optional<events::Frame> Locations::Find(const Interpreter& python, const Instruction& at,
                                             Memory& memory) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const CodeObject code(python, at, memory);
  const uint64_t key = code.Key();
  for (const Entry& entry : Candidates(key)) {
    if (entry.tag.load(kRelaxed) != TagOfKey(key)) continue;
    const uint64_t frame = entry.frame.load(kRelaxed);
    if (code.Fingerprint(key, entry.table_bytes.load(kRelaxed)) ==
        (entry.check.load(kRelaxed) ^ frame)) {
      return absl::bit_cast<events::Frame>(frame);
    }
  }
  return Add(python, at, memory, key);
}

template <class Memory>
ABSL_ATTRIBUTE_NOINLINE std::optional<events::Frame> Locations::Add(const Interpreter& python,
                                                                    const Instruction& at,
                                                                    Memory& memory, uint64_t key) {
  const CodeObject code(python, at, memory);
  char name_text[kMaxFunctionNameBytes], file_text[kMaxFileNameBytes];
  const auto name = code.Utf8(code.name(), absl::MakeSpan(name_text));
  const auto file = code.Utf8(code.file(), absl::MakeSpan(file_text));
  const auto table = code.LineTable(UINT32_MAX);
  if (!name || !file || !table) return std::nullopt;
  const auto [line, table_bytes] =
      FindLine(python.layout.minor_version, *table, code.first_line(), at.index);
  const events::Frame frame{registry_.Intern({*name, *file, events::kPythonFunction}), line};

  const absl::Span<Entry> candidates = Candidates(key);
  auto* entry = std::find_if(candidates.begin(), candidates.end(), [&](const Entry& other) {
    return other.tag == 0 || other.tag == TagOfKey(key);
  });
  if (entry == candidates.end()) entry = &candidates[absl::HashOf(base::Ticks()) % kLocationWays];
  entry->tag = TagOfKey(key);
  entry->table_bytes = static_cast<uint32_t>(table_bytes);
  entry->frame = absl::bit_cast<uint64_t>(frame);
  entry->check = code.Fingerprint(key, table_bytes) ^ absl::bit_cast<uint64_t>(frame);
  return frame;
}

using MaybeFrame = std::optional<events::Frame>;
template MaybeFrame Locations::Find(const Interpreter&, const Instruction&, TrustedMemory&);
template MaybeFrame Locations::Find(const Interpreter&, const Instruction&, CheckedMemory&);
template MaybeFrame Locations::Find(const Interpreter&, const Instruction&, CopiedMemory&);

}  // namespace gpuscope::runtime::python
