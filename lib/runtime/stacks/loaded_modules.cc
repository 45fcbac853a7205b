#include "runtime/stacks/loaded_modules.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "absl/base/attributes.h"
#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"

namespace gpuscope::runtime {

// Probes with an invalid sigprocmask request. The kernel reads the eight bytes of the mask first,
// so it gives EFAULT if they are unreadable and EINVAL otherwise.
bool IsReadable(uintptr_t address) {
  constexpr int kNoSuchRequest = -1;
  return address != 0 &&
         syscall(SYS_rt_sigprocmask, kNoSuchRequest, address, nullptr, sizeof(uint64_t)) == -1 &&
         errno == EINVAL;
}

#ifdef DLFO_STRUCT_HAS_EH_DBASE  // <dlfcn.h> has _dl_find_object

namespace {

// A library's first page holds its ELF header, so any library has this many readable bytes.
constexpr uintptr_t kFirstPageBytes = 4096;

bool FindObject(uintptr_t address, dl_find_object& object) {
  return _dl_find_object(reinterpret_cast<void*>(address), &object) == 0;
}

bool IsProgram(const dl_find_object& object) { return object.dlfo_link_map->l_name[0] == '\0'; }

// Tools that edit binaries can move the table of segments to where it is not loaded.
bool HasItsOwnSegments(const dl_phdr_info& module, const link_map& map) {
  const ElfW(Phdr)* const end = module.dlpi_phdr + module.dlpi_phnum;
  return IsReadable(reinterpret_cast<uintptr_t>(module.dlpi_phdr)) &&
         IsReadable(reinterpret_cast<uintptr_t>(end) - sizeof(uint64_t)) &&
         std::any_of(module.dlpi_phdr, end, [&](const ElfW(Phdr) & segment) {
           return segment.p_type == PT_DYNAMIC &&
                  map.l_addr + segment.p_vaddr == reinterpret_cast<uintptr_t>(map.l_ld);
         });
}

}  // namespace

// The loader's records were written under its lock, which a sanitizer cannot see.
ABSL_ATTRIBUTE_NO_SANITIZE_THREAD std::optional<dl_phdr_info> ModuleAt(uintptr_t address) {
  dl_find_object object;
  if (!FindObject(address, object)) return std::nullopt;
  dl_phdr_info module{};
  module.dlpi_addr = object.dlfo_link_map->l_addr;
  module.dlpi_name = object.dlfo_link_map->l_name;
  if (IsProgram(object)) {
    module.dlpi_phdr = reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR));
    module.dlpi_phnum = static_cast<ElfW(Half)>(getauxval(AT_PHNUM));
    return module;
  }
  const auto* const header = static_cast<const ElfW(Ehdr)*>(object.dlfo_map_start);
  if (std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;
  module.dlpi_phdr =
      reinterpret_cast<const ElfW(Phdr)*>(reinterpret_cast<uintptr_t>(header) + header->e_phoff);
  module.dlpi_phnum = header->e_phnum;
  const bool in_first_page =
      header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= kFirstPageBytes;
  if (!in_first_page && !HasItsOwnSegments(module, *object.dlfo_link_map)) return std::nullopt;
  return module;
}

uint16_t BuildIdOffset(uintptr_t address, const void* build_id) {
  dl_find_object object;
  if (!FindObject(address, object)) return 0;
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(build_id) - reinterpret_cast<uintptr_t>(object.dlfo_map_start);
  return offset <= kFirstPageBytes - sizeof(uint64_t) ? static_cast<uint16_t>(offset) : 0;
}

ABSL_ATTRIBUTE_NO_SANITIZE_THREAD uint64_t ModuleFingerprint(uintptr_t address,
                                                             uint16_t build_id_offset) {
  dl_find_object object;
  if (!FindObject(address, object)) return 0;
  const auto* const start = static_cast<const char*>(object.dlfo_map_start);
  if (build_id_offset == 0) {
    return absl::HashOf(object.dlfo_map_start, object.dlfo_map_end, object.dlfo_eh_frame,
                        absl::string_view(object.dlfo_link_map->l_name));
  }
  uint64_t build_id = 0;
  std::memcpy(&build_id, start + build_id_offset, sizeof build_id);
  return build_id + reinterpret_cast<uintptr_t>(start);
}

#else

std::optional<dl_phdr_info> ModuleAt(uintptr_t address) {
  struct Search {
    uintptr_t address;
    std::optional<dl_phdr_info> found;
  } search{address, std::nullopt};
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* data) {
        auto& [wanted, found] = *static_cast<Search*>(data);
        for (size_t i = 0; i < module->dlpi_phnum; ++i) {
          const ElfW(Phdr)& segment = module->dlpi_phdr[i];
          const uintptr_t inside = wanted - module->dlpi_addr - segment.p_vaddr;
          if (segment.p_type == PT_LOAD && inside < segment.p_memsz) found = *module;
        }
        return found ? 1 : 0;
      },
      &search);
  return search.found;
}

uint16_t BuildIdOffset(uintptr_t /*address*/, const void* /*build_id*/) { return 0; }

// The number of modules that have been unloaded.
uint64_t ModuleFingerprint(uintptr_t /*address*/, uint16_t /*build_id_offset*/) {
  uint64_t unloads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* count) {
        *static_cast<uint64_t*>(count) = module->dlpi_subs;
        return 1;
      },
      &unloads);
  return unloads;
}

#endif

}  // namespace gpuscope::runtime
