// Finds the module (the executable or a library) that holds a code address, without the loader's
// lock. That needs glibc 2.35; a build for an older one takes the lock.
//
// Every address here must be a return address of the calling thread, so that no other thread can
// unload its module meanwhile.
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>

namespace gpuscope::runtime {

std::optional<dl_phdr_info> ModuleAt(uintptr_t address);

// Where ModuleFingerprint can read a module's build id, given its address; 0 if it cannot.
uint16_t BuildIdOffset(uintptr_t address, const void* build_id);

// Changes if the module at `address` is unloaded and another takes its place.
uint64_t ModuleFingerprint(uintptr_t address, uint16_t build_id_offset);

// Whether the eight bytes at `address` can be read. Changes errno.
bool IsReadable(uintptr_t address);

}  // namespace gpuscope::runtime
