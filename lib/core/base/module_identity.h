// What tells one build of an executable or library from another. The library reads it from memory,
// and the program from a file.
#pragma once

#include <elf.h>

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace gpuscope::base {

// The raw GNU build id in a PT_NOTE segment; empty if it has none.
absl::string_view BuildIdIn(absl::string_view notes, uint64_t alignment);

// For a module linked with no build id: a hash of where its code and its functions lie.
// `function_table` is the PT_GNU_EH_FRAME segment. An edit that only moves lines leaves the hash as
// it was, so it vouches for the names of functions, and never for lines.
uint64_t LayoutHash(absl::Span<const Elf64_Phdr> segments, absl::string_view function_table);

// How a trace spells that hash, in place of a build id.
std::string LayoutId(uint64_t hash);
bool IsLayoutId(absl::string_view id);

}  // namespace gpuscope::base
