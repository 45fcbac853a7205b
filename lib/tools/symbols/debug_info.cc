#include "tools/symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "absl/strings/escaping.h"

namespace gpuscope::symbols {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNesting = 256;

void AddRanges(Dwarf_Die& die, RangeIndex<Dwarf_Die>& index) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &begin, &end)) > 0;) {
    index.Add(begin, end, die);
  }
}

// A function can be described inside a namespace, a class or another function.
void AddFunctionsUnder(Dwarf_Die& parent, size_t depth, RangeIndex<Dwarf_Die>& index) {
  Dwarf_Die die;
  if (depth > kMaxNesting || dwarf_child(&parent, &die) != 0) return;
  do {
    if (dwarf_tag(&die) == DW_TAG_subprogram) AddRanges(die, index);
    AddFunctionsUnder(die, depth + 1, index);
  } while (dwarf_siblingof(&die, &die) == 0);
}

std::optional<Dwarf_Die> ChildAt(Dwarf_Die& parent, uint64_t address) {
  Dwarf_Die die;
  if (dwarf_child(&parent, &die) != 0) return std::nullopt;
  do {
    if (dwarf_haspc(&die, address) == 1) return die;
  } while (dwarf_siblingof(&die, &die) == 0);
  return std::nullopt;
}

absl::string_view StringAttribute(Dwarf_Die& die, unsigned int attribute) {
  Dwarf_Attribute found;
  return absl::NullSafeStringView(dwarf_formstring(dwarf_attr(&die, attribute, &found)));
}

std::optional<Dwarf_Word> NumberAttribute(Dwarf_Die& die, unsigned int attribute) {
  Dwarf_Attribute found;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&die, attribute, &found), &number) != 0) return std::nullopt;
  return number;
}

std::string NameOf(Dwarf_Die& function) {
  for (const unsigned int attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    Dwarf_Attribute found;
    const char* const name = dwarf_formstring(dwarf_attr_integrate(&function, attribute, &found));
    if (name != nullptr) return name;
  }
  return "";
}

// Line 0 marks code that belongs to no line.
SourceFrame MakeLocation(Dwarf_Die& unit, const char* file, uint64_t line) {
  if (file == nullptr || line == 0 || line > UINT32_MAX) return {};
  const fs::path folder = std::string(StringAttribute(unit, DW_AT_comp_dir));
  // A relative folder is already part of the name.
  const fs::path path = folder.is_absolute() ? folder / file : fs::path(file);
  return {"", path.lexically_normal(), static_cast<uint32_t>(line)};
}

SourceFrame LocationOfAddress(Dwarf_Die& unit, uint64_t address) {
  Dwarf_Line* const row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  if (dwarf_lineno(row, &line) != 0) return {};
  return MakeLocation(unit, dwarf_linesrc(row, nullptr, nullptr), line);
}

SourceFrame LocationOfCall(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Files* files = nullptr;
  const std::optional<Dwarf_Word> file = NumberAttribute(inlined, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  return MakeLocation(unit, dwarf_filesrc(files, *file, nullptr, nullptr),
                      NumberAttribute(inlined, DW_AT_call_line).value_or(0));
}

}  // namespace

std::unique_ptr<DebugInfo> DebugInfo::Read(const ElfFile& file, BinaryFinder& finder) {
  auto info = std::make_unique<DebugInfo>();
  std::error_code error;
  info->folder_ = fs::canonical(file.path(), error).parent_path();
  info->dwarf_.reset(dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr));
  if (info->dwarf_ == nullptr || !info->AttachAltFile(finder)) return nullptr;
  bool has_units = false;
  Dwarf_Die unit;
  for (Dwarf_CU* header = nullptr; dwarf_get_units(info->dwarf_.get(), header, &header, nullptr,
                                                   nullptr, &unit, nullptr) == 0;) {
    AddRanges(unit, info->units_);
    has_units = true;
  }
  return has_units ? std::move(info) : nullptr;
}

// Distributions move the DWARF that their binaries share to a file of its own, named in
// .gnu_debugaltlink. It is opened here, checked by its id, since libdw would open whatever is at
// that path.
bool DebugInfo::AttachAltFile(BinaryFinder& finder) {
  const char* name = nullptr;
  const void* id = nullptr;
  const ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(dwarf_.get(), &name, &id);
  if (id_bytes <= 0) return id_bytes == 0;
  std::vector<std::unique_ptr<ElfFile>> found = finder.Find(
      folder_ / name,
      absl::BytesToHexString({static_cast<const char*>(id), static_cast<size_t>(id_bytes)}));
  if (found.empty()) return false;
  alt_file_ = std::move(found.front());
  alt_dwarf_.reset(dwarf_begin_elf(alt_file_->elf(), DWARF_C_READ, nullptr));
  if (alt_dwarf_ != nullptr) dwarf_setalt(dwarf_.get(), alt_dwarf_.get());
  return alt_dwarf_ != nullptr;
}

// With -gsplit-dwarf a unit's functions are in a .dwo file, whose id libdw checks.
std::optional<Dwarf_Die> DebugInfo::ResolveSplitUnit(Dwarf_Die& unit) const {
  std::string name(StringAttribute(unit, DW_AT_dwo_name));
  if (name.empty()) name = std::string(StringAttribute(unit, DW_AT_GNU_dwo_name));
  if (name.empty()) return unit;
  for (const fs::path& folder :
       {folder_, folder_ / std::string(StringAttribute(unit, DW_AT_comp_dir))}) {
    if (std::error_code error; fs::is_other(folder / name, error)) return std::nullopt;
  }
  Dwarf_Die split{};
  dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
  return split.cu == nullptr ? std::nullopt : std::optional(split);
}

// Outermost first.
std::vector<Dwarf_Die> DebugInfo::FunctionsAt(Dwarf_Die& unit, uint64_t address) {
  const auto [index, added] = functions_.try_emplace(dwarf_dieoffset(&unit));
  if (std::optional<Dwarf_Die> root = added ? ResolveSplitUnit(unit) : std::nullopt) {
    AddFunctionsUnder(*root, 0, index->second);
  }
  const Dwarf_Die* const outermost = index->second.Find(address);
  if (outermost == nullptr) return {};
  std::vector<Dwarf_Die> functions = {*outermost};
  std::optional<Dwarf_Die> inner = *outermost;
  while (functions.size() < kMaxNesting && (inner = ChildAt(*inner, address))) {
    if (dwarf_tag(&*inner) == DW_TAG_inlined_subroutine) functions.push_back(*inner);
  }
  return functions;
}

std::vector<SourceFrame> DebugInfo::FramesAt(uint64_t address) {
  Dwarf_Die* const unit = units_.Find(address);
  if (unit == nullptr) return {};
  std::vector<Dwarf_Die> functions = FunctionsAt(*unit, address);
  // Without the functions, the line may be that of an inlined function, and would be shown under
  // the wrong name.
  if (functions.empty()) return {};
  std::vector<SourceFrame> frames = {LocationOfAddress(*unit, address)};
  for (size_t i = functions.size(); i-- > 0;) {
    frames.back().function = NameOf(functions[i]);
    if (i > 0) frames.push_back(LocationOfCall(*unit, functions[i]));
  }
  return frames;
}

}  // namespace gpuscope::symbols
