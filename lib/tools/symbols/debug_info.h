// Reads source lines and inlined functions from DWARF.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/symbols/binary_finder.h"
#include "tools/symbols/elf_file.h"
#include "tools/symbols/range_index.h"

namespace gpuscope::symbols {

// What is not known is empty.
struct SourceFrame {
  std::string function;
  std::string file;
  uint32_t line = 0;
};

// Uses libdw and not libdwfl, whose searches can reach the network.
class DebugInfo {
 public:
  // Null if `file`, which must outlive the result, describes no code.
  static std::unique_ptr<DebugInfo> Read(const ElfFile& file, BinaryFinder& finder);

  // The functions inlined at `address`, innermost first, then the one that holds them. Names may be
  // mangled. Empty if nothing is known.
  std::vector<SourceFrame> FramesAt(uint64_t address);

 private:
  using Handle = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;

  bool AttachAltFile(BinaryFinder& finder);
  std::optional<Dwarf_Die> ResolveSplitUnit(Dwarf_Die& unit) const;
  std::vector<Dwarf_Die> FunctionsAt(Dwarf_Die& unit, uint64_t address);

  std::filesystem::path folder_;  // of the file
  std::unique_ptr<ElfFile> alt_file_;
  Handle alt_dwarf_{nullptr, dwarf_end};
  Handle dwarf_{nullptr, dwarf_end};
  RangeIndex<Dwarf_Die> units_;
  absl::flat_hash_map<Dwarf_Off, RangeIndex<Dwarf_Die>> functions_;  // by unit, when first needed
};

}  // namespace gpuscope::symbols
