#include "runtime/os/mapped_file.h"

#include <linux/magic.h>
#include <sys/mman.h>

#include "core/base/host_guards.h"

namespace gpuscope::runtime {

bool KeepsReservedRoom(const struct statfs& system) {
  constexpr int64_t kXfs = 0x58465342;
  return system.f_type == EXT4_SUPER_MAGIC || system.f_type == kXfs ||
         system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC;
}

char* MapShared(int fd, uint64_t offset, size_t bytes) {
  // PROT_NONE at first: in a host that has called mlockall, an accessible mapping would bring the
  // whole file into memory.
  void* const data = mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, fd, static_cast<off_t>(offset));
  if (data == MAP_FAILED) return nullptr;
  munlock(data, bytes);
  madvise(data, bytes, MADV_DONTDUMP);
  if (mprotect(data, bytes, PROT_READ | PROT_WRITE) == 0) return static_cast<char*>(data);
  const base::KeepErrno keep_errno;
  munmap(data, bytes);
  return nullptr;
}

}  // namespace gpuscope::runtime
