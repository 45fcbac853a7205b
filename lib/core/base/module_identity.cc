#include "core/base/module_identity.h"

#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gpuscope::base {
namespace {

constexpr absl::string_view kLayoutPrefix = "layout-";

}  // namespace

absl::string_view FindBuildId(absl::string_view notes, uint64_t alignment) {
  const size_t mask = alignment == 8 ? 7 : 3;
  const auto aligned = [&](size_t size) { return (size + mask) & ~mask; };
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const size_t start = aligned(sizeof note + note.n_namesz);
    if (start + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID &&
        notes.substr(sizeof note, note.n_namesz) == absl::string_view("GNU", sizeof "GNU")) {
      return notes.substr(start, note.n_descsz);
    }
    notes = absl::ClippedSubstr(notes, aligned(start + note.n_descsz));
  }
  return {};
}

uint64_t LayoutHash(absl::Span<const Elf64_Phdr> segments, absl::string_view function_table) {
  uint64_t hash = function_table.size();
  // Not absl::Hash, which differs from one process to the next.
  const auto mix = [&](uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  };
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    mix(segment.p_vaddr);
    mix(segment.p_memsz);
  }
  // This runs on a host thread, so a long table is only sampled.
  constexpr size_t kMaxWords = 1024;
  const size_t words = function_table.size() / sizeof(uint64_t);
  for (size_t i = 0; i < words; i += words / kMaxWords + 1) {
    uint64_t word = 0;
    std::memcpy(&word, function_table.data() + i * sizeof word, sizeof word);
    mix(word);
  }
  return hash;
}

std::string LayoutId(uint64_t hash) {
  return absl::StrCat(kLayoutPrefix, absl::Hex(hash, absl::kZeroPad16));
}

bool IsLayoutId(absl::string_view id) { return absl::StartsWith(id, kLayoutPrefix); }

}  // namespace gpuscope::base
