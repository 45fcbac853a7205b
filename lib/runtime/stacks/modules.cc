#include "runtime/stacks/modules.h"

#include <link.h>

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "core/base/module_identity.h"
#include "runtime/stacks/loaded_modules.h"

namespace gpuscope::runtime {
namespace {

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

absl::string_view BuildIdOf(const dl_phdr_info& module) {
  for (const Elf64_Phdr& segment : SegmentsOf(module)) {
    if (segment.p_type != PT_NOTE) continue;
    const absl::string_view id = base::FindBuildId(Contents(module, segment), segment.p_align);
    if (!id.empty()) return id;
  }
  return {};
}

uint32_t Register(const dl_phdr_info& module, absl::string_view build_id, NameRegistry& registry) {
  const absl::string_view path = absl::NullSafeStringView(module.dlpi_name);
  if (!build_id.empty()) return registry.Intern({path, build_id, events::kBuildId});
  absl::string_view function_table;
  for (const Elf64_Phdr& segment : SegmentsOf(module)) {
    if (segment.p_type == PT_GNU_EH_FRAME) function_table = Contents(module, segment);
  }
  const uint64_t hash = base::LayoutHash(SegmentsOf(module), function_table);
  return registry.Intern(
      {path, {reinterpret_cast<const char*>(&hash), sizeof hash}, events::kLayoutHash});
}

bool HoldsCode(const dl_phdr_info& module, uintptr_t address) {
  const uint64_t offset = address - module.dlpi_addr;
  return offset < UINT32_MAX && IsLoaded(module, offset, 1, PF_X);
}

// Neither the program nor this library is ever unloaded.
bool StaysLoaded(const dl_phdr_info& module) {
  return module.dlpi_name[0] == '\0' || HoldsCode(module, reinterpret_cast<uintptr_t>(StaysLoaded));
}

}  // namespace

size_t PlaceInModules(absl::Span<const RawFrame> raw, NameRegistry& registry, events::Frame* frames,
                      StackModules& unloadable) {
  std::fill_n(frames, raw.size(), events::Frame{});
  for (size_t first = 0; first < raw.size(); ++first) {
    if (frames[first].module != 0) continue;
    // The call is before its return address, which may lie just past the end of the code.
    const uintptr_t call = raw[first].return_address - 1;
    const std::optional<dl_phdr_info> module = ModuleAt(call);
    if (!module || !HoldsCode(*module, call)) return first;
    const absl::string_view build_id = BuildIdOf(*module);
    const uint32_t id = Register(*module, build_id, registry);
    if (id == 0) return first;
    for (size_t i = first; i < raw.size(); ++i) {
      if (!HoldsCode(*module, raw[i].return_address - 1)) continue;
      frames[i] = {id, static_cast<uint32_t>(raw[i].return_address - module->dlpi_addr)};
    }
    if (!StaysLoaded(*module) && unloadable.count++ < StackModules::kMaxCount) {
      unloadable.modules[unloadable.count - 1] = {static_cast<uint16_t>(first),
                                                  BuildIdOffset(call, build_id.data())};
    }
  }
  return raw.size();
}

}  // namespace gpuscope::runtime
