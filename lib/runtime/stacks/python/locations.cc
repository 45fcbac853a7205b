#include "runtime/stacks/python/locations.h"

#include <algorithm>

#include "core/base/clock.h"
#include "runtime/stacks/python/line_tables.h"

namespace gpuscope::runtime::python {

Locations::Locations(size_t bytes, NameRegistry& registry)
    : memory_(std::max(bytes, kWays * sizeof(Entry))),
      starts_(memory_.size() / sizeof(Entry) - kWays + 1),
      registry_(registry) {}

template <class Memory>
ABSL_ATTRIBUTE_NOINLINE bool Locations::Add(const CodeObject<Memory>& code, int64_t instruction,
                                            events::Frame& frame) {
  char name_text[256], file_text[kMaxNameCharacters];
  const auto name = code.Utf8(code.name(), absl::MakeSpan(name_text));
  const auto file = code.Utf8(code.file(), absl::MakeSpan(file_text));
  const absl::string_view table = code.LineTable(UINT32_MAX);
  if (!name || !file || table.data() == nullptr) return false;
  const auto [line, table_bytes] =
      FindLine(code.minor_version(), table, code.first_line(), instruction);
  frame = {registry_.Intern({*name, *file, events::kPythonFunction}), line};

  const uint64_t key = code.Key(instruction);
  const absl::Span<Entry> candidates = Candidates(key);
  Entry* entry = std::find_if(candidates.begin(), candidates.end(), [&](const Entry& other) {
    return other.tag == 0 || other.tag == TagOf(key);
  });
  if (entry == candidates.end()) entry = &candidates[MixWords(key, base::Ticks()) % kWays];
  entry->tag = TagOf(key);
  entry->table_bytes = static_cast<uint32_t>(table_bytes);
  entry->frame = absl::bit_cast<uint64_t>(frame);
  entry->check = code.Fingerprint(key, table_bytes) ^ absl::bit_cast<uint64_t>(frame);
  return true;
}

template bool Locations::Add(const CodeObject<TrustedMemory>&, int64_t, events::Frame&);
template bool Locations::Add(const CodeObject<CheckedMemory>&, int64_t, events::Frame&);
template bool Locations::Add(const CodeObject<CopiedMemory>&, int64_t, events::Frame&);

}  // namespace gpuscope::runtime::python
