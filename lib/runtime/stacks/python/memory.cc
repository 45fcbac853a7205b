#include "runtime/stacks/python/memory.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/stacks/loaded_modules.h"

namespace gpuscope::runtime::python {
namespace {

// A page is made of whole blocks, so a block is readable if any byte of it is.
constexpr uintptr_t kMemoryBlockBytes = 1024;

uintptr_t BlockStart(uintptr_t address) { return address / kMemoryBlockBytes * kMemoryBlockBytes; }

}  // namespace

const char* CheckedMemory::View(uintptr_t address, size_t bytes) {
  if (address + bytes < address) return nullptr;
  for (uintptr_t block = BlockStart(address); block < address + bytes; block += kMemoryBlockBytes) {
    if (!IsReadable(block)) return nullptr;
  }
  return TrustedMemory::View(address, bytes);
}

// Not process_vm_readv, for which a seccomp filter may kill the host. The calls are raw, since
// tools in the host that follow descriptors must not take this one for the host's.
CopiedMemory::CopiedMemory(absl::Span<char> buffer)
    : fd_(syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDONLY | O_CLOEXEC)), unused_(buffer) {}

CopiedMemory::~CopiedMemory() {
  if (fd_ >= 0) syscall(SYS_close, fd_);
}

// Whole blocks are copied, since frames lie side by side and functions recur in a stack.
const char* CopiedMemory::View(uintptr_t address, size_t bytes) {
  const uintptr_t start = BlockStart(address);
  const size_t size = BlockStart(address - start + bytes + kMemoryBlockBytes - 1);
  Copy& copy = recent_[start / kMemoryBlockBytes % kRecentCopies];
  if (copy.address != start || copy.bytes.size() < size) {
    if (size > unused_.size() ||
        syscall(SYS_pread64, fd_, unused_.data(), size, start) != static_cast<long>(size)) {
      return nullptr;
    }
    copy = {start, unused_.first(size)};
    unused_.remove_prefix(size);
  }
  return copy.bytes.data() + (address - start);
}

}  // namespace gpuscope::runtime::python
