#include "runtime/stacks/modules.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "core/base/files.h"
#include "core/base/module_identity.h"

namespace gpuscope::runtime {
namespace {

// A module's entry has its path as `name`, raw bytes as `file`, and their kind as `line`.
enum IdKind : uint32_t { kBuildId = 1, kLayoutHash };

absl::Span<const Elf64_Phdr> SegmentsOf(const dl_phdr_info& module) {
  return {module.dlpi_phdr, module.dlpi_phnum};
}

bool IsLoaded(const dl_phdr_info& module, uint64_t offset, uint64_t bytes, uint32_t permission) {
  return absl::c_any_of(SegmentsOf(module), [&](const Elf64_Phdr& segment) {
    const uint64_t inside = offset - segment.p_vaddr;
    return segment.p_type == PT_LOAD && (segment.p_flags & permission) != 0 &&
           inside < segment.p_memsz && bytes <= segment.p_memsz - inside;
  });
}

// Tools that edit binaries can leave a header that points at nothing.
absl::string_view Contents(const dl_phdr_info& module, const Elf64_Phdr& segment) {
  if (!IsLoaded(module, segment.p_vaddr, segment.p_filesz, PF_R)) return {};
  return {reinterpret_cast<const char*>(module.dlpi_addr + segment.p_vaddr), segment.p_filesz};
}

uint32_t Register(const dl_phdr_info& module, NameRegistry& registry) {
  const absl::string_view path = absl::NullSafeStringView(module.dlpi_name);
  absl::string_view function_table;
  for (const Elf64_Phdr& segment : SegmentsOf(module)) {
    if (segment.p_type == PT_GNU_EH_FRAME) function_table = Contents(module, segment);
    if (segment.p_type != PT_NOTE) continue;
    const absl::string_view id = base::FindBuildId(Contents(module, segment), segment.p_align);
    if (!id.empty()) return registry.Intern({path, id, kBuildId});
  }
  const uint64_t hash = base::LayoutHash(SegmentsOf(module), function_table);
  return registry.Intern({path, {reinterpret_cast<const char*>(&hash), sizeof hash}, kLayoutHash});
}

// Stops when `visit(module)` returns false.
template <class Visitor>
void ForEachModule(Visitor visit) {
  dl_iterate_phdr([](dl_phdr_info* module, size_t /*size*/,
                     void* visitor) { return (*static_cast<Visitor*>(visitor))(*module) ? 0 : 1; },
                  &visit);
}

}  // namespace

uint64_t UnloadCount() {
  uint64_t unloads = 0;
  ForEachModule([&](const dl_phdr_info& module) {
    unloads = module.dlpi_subs;
    return false;
  });
  return unloads;
}

size_t PlaceInModules(absl::Span<const RawFrame> raw, NameRegistry& registry, Frame* frames) {
  std::fill_n(frames, raw.size(), Frame{});
  size_t unplaced = raw.size();
  ForEachModule([&](const dl_phdr_info& module) {
    uint32_t id = 0;
    for (size_t i = 0; i < raw.size(); ++i) {
      const uint64_t offset = raw[i].return_address - module.dlpi_addr;
      // The call is before its return address, which may lie just past the end of the code.
      if (offset > UINT32_MAX || !IsLoaded(module, offset - 1, 1, PF_X)) continue;
      if (id == 0) id = Register(module, registry);
      frames[i] = {id, static_cast<uint32_t>(offset)};
      --unplaced;
    }
    return unplaced > 0;
  });
  return std::find_if(frames, frames + raw.size(), [](Frame frame) { return frame.module == 0; }) -
         frames;
}

std::string ModulePath(const NameRegistry::Entry& module) {
  if (!module.name.empty()) return base::AbsolutePath(std::string(module.name));
  std::error_code error;
  const std::string program = std::filesystem::read_symlink("/proc/self/exe", error);
  return std::string(absl::StripSuffix(program, " (deleted)"));
}

std::string ModuleBuildId(const NameRegistry::Entry& module) {
  if (module.line != kLayoutHash) return absl::BytesToHexString(module.file);
  uint64_t hash = 0;
  std::memcpy(&hash, module.file.data(), sizeof hash);
  return base::LayoutId(hash);
}

}  // namespace gpuscope::runtime
