// The symbols and debug information of one build of an executable or library.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/symbols/binary_finder.h"
#include "tools/symbols/debug_info.h"
#include "tools/symbols/elf_file.h"
#include "tools/symbols/range_index.h"

namespace gpuscope::symbols {

class Module {
 public:
  // Null if no file has that id.
  static std::unique_ptr<Module> Find(const std::string& recorded_path, const std::string& id,
                                      BinaryFinder& finder);

  // The call that returns to `offset`: its inlined frames, innermost first, then the function that
  // holds them. Never empty, and valid until the next call.
  const std::vector<SourceFrame>& FramesAtReturnAddress(uint64_t offset);

  bool has_debug_info() const { return debug_info_ != nullptr; }

 private:
  std::vector<std::unique_ptr<ElfFile>> files_;
  RangeIndex<const char*> functions_;
  std::unique_ptr<DebugInfo> debug_info_;  // may be null
  absl::flat_hash_map<uint64_t, std::vector<SourceFrame>> calls_;
};

}  // namespace gpuscope::symbols
