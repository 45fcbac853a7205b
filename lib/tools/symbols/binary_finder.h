// Finds the binary and the debug files of one build of a module, on this machine only.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/symbols/elf_file.h"

namespace gpuscope::symbols {

// The folders that GPUSCOPE_SYMBOLS names. A missing folder is reported on stderr and left out.
std::vector<std::string> FoldersFromEnvironment();

class BinaryFinder {
 public:
  explicit BinaryFinder(std::vector<std::string> folders) : folders_(std::move(folders)) {}

  // The binary and its debug files. Only files with this build id or layout id are returned,
  // whatever their names.
  std::vector<std::unique_ptr<ElfFile>> Find(const std::string& recorded_path,
                                             const std::string& id);

 private:
  using PathsById = absl::flat_hash_map<std::string, std::vector<std::string>>;

  const std::vector<std::string> folders_;
  std::optional<PathsById> in_folders_;  // read when first needed
};

}  // namespace gpuscope::symbols
