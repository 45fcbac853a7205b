#include "tools/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "core/base/module_identity.h"

namespace gpuscope::symbols {
namespace {

std::string LayoutIdOf(Elf* elf) {
  size_t size = 0;
  const char* const data = elf_rawfile(elf, &size);
  if (data == nullptr) return "";
  std::vector<Elf64_Phdr> segments;
  absl::string_view function_table;
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
    segments.push_back(segment);
    if (segment.p_type != PT_GNU_EH_FRAME) continue;
    function_table = absl::ClippedSubstr({data, size}, segment.p_offset, segment.p_filesz);
  }
  // Without the table, the hash would say too little.
  return function_table.empty() ? "" : base::LayoutId(base::LayoutHash(segments, function_table));
}

}  // namespace

ElfFile::ElfFile(std::string path, int fd)
    : path_(std::move(path)), fd_(fd), elf_(elf_begin(fd, ELF_C_READ_MMAP, nullptr)) {}

ElfFile::~ElfFile() {
  elf_end(elf_);
  close(fd_);
}

std::unique_ptr<ElfFile> ElfFile::Open(const std::string& path) {
  // Opening a FIFO blocks, and opening a device can act on it. Files in /proc claim to be empty.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size < static_cast<off_t>(sizeof(Elf64_Ehdr))) {
    return nullptr;
  }
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (fd < 0) return nullptr;
  elf_version(EV_CURRENT);
  std::unique_ptr<ElfFile> file(new ElfFile(path, fd));
  return gelf_getclass(file->elf_) == ELFCLASS64 ? std::move(file) : nullptr;
}

std::string ElfFile::Id() const {
  const void* id = nullptr;
  const ssize_t bytes = dwelf_elf_gnu_build_id(elf_, &id);
  if (bytes <= 0) return LayoutIdOf(elf_);
  return absl::BytesToHexString({static_cast<const char*>(id), static_cast<size_t>(bytes)});
}

std::string ElfFile::DebugLink() const {
  GElf_Word checksum = 0;
  return std::string(absl::NullSafeStringView(dwelf_elf_gnu_debuglink(elf_, &checksum)));
}

void ElfFile::AddFunctions(RangeIndex<const char*>& functions) const {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* const table = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table, i, &symbol) != nullptr; ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      const char* const name = elf_strptr(elf_, header.sh_link, symbol.st_name);
      if (name != nullptr) functions.Add(symbol.st_value, symbol.st_value + symbol.st_size, name);
    }
  }
}

}  // namespace gpuscope::symbols
