// Identifies one build of an executable or library. The library computes the id from a loaded
// module, and the program from a file on disk.
#pragma once

#include <elf.h>

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace gpuscope::base {

// The raw GNU build id in a PT_NOTE segment; empty if it has none.
absl::string_view FindBuildId(absl::string_view notes, uint64_t alignment);

// For a module linked with no build id: a hash of where its code and its functions lie.
// `function_table` is the PT_GNU_EH_FRAME segment. An edit that only moves source lines leaves the
// hash unchanged, so a match makes function names trustworthy, but never line numbers.
uint64_t LayoutHash(absl::Span<const Elf64_Phdr> segments, absl::string_view function_table);

// A LayoutHash as a trace stores it in place of a build id: "layout-" and 16 hexadecimal digits.
std::string LayoutId(uint64_t hash);
bool IsLayoutId(absl::string_view id);

}  // namespace gpuscope::base
