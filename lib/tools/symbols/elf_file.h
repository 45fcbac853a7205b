// Reads the id and the symbols of an executable, library or debug file on disk.
#pragma once

#include <libelf.h>

#include <memory>
#include <string>

#include "tools/symbols/range_index.h"

namespace gpuscope::symbols {

class ElfFile {
 public:
  // Null unless `path` is a regular file that holds 64-bit ELF. Nothing else is opened.
  static std::unique_ptr<ElfFile> Open(const std::string& path);

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  // Its build id or layout id, as a trace spells it.
  std::string Id() const;
  // The name of its separate debug file, or "".
  std::string DebugLink() const;
  // Adds the functions in its symbol tables. Their mangled names live as long as this object.
  void AddFunctions(RangeIndex<const char*>& functions) const;

  const std::string& path() const { return path_; }
  Elf* elf() const { return elf_; }

 private:
  ElfFile(std::string path, int fd);

  const std::string path_;
  const int fd_;
  Elf* const elf_;
};

}  // namespace gpuscope::symbols
