// How the library's threads allocate. Large blocks can leave resident memory as they are freed, and
// an allocation that fails waits until memory is back.
//
// Unwinding would not do: Abseil's and protobuf's containers are left corrupt by an exception, and
// crash in their destructors. A thread that waits loses nothing that it holds. The host's threads
// meanwhile fill their blocks, and count what they then drop. So no thread of the library may
// allocate while it holds a lock that a host thread takes.
//
// A host thread must not wait for long, and does get the failure. Code that runs on one uses only
// the standard library's containers.
//
// The linker sends the library's own calls here, with those of its static dependencies. The host's
// calls are not affected.
#include "runtime/process/allocation.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>

#include "core/base/clock.h"
#include "core/base/host_guards.h"
#include "core/base/notice.h"
#include "runtime/os/own_threads.h"

namespace {

namespace base = gpuscope::base;

bool knows_block_sizes = false;

template <class Allocate>
__attribute__((noinline, cold)) void* AllocateAgain(Allocate allocate) {
  void* memory = nullptr;
  const auto succeeds = [&] { return (memory = allocate()) != nullptr; };
  if (base::WaitUntil(base::kMillisecondNs, succeeds) || !gpuscope::runtime::OnOwnThread()) {
    return memory;
  }
  // A file thread has no stderr, so the next thread that waits tries again.
  if (static std::atomic<bool> reported{false}; !reported.exchange(true)) {
    reported = base::NoticeWithoutAllocating(
        "gpuscope: the process is out of memory; recording waits until some is free\n");
  }
  constexpr timespec kPause{0, 10 * base::kMillisecondNs};
  while (!succeeds()) nanosleep(&kPause, nullptr);
  return memory;
}

template <class Allocate>
void* AllocateOrWait(size_t bytes, Allocate allocate) {
  void* const memory = allocate();
  return memory != nullptr || bytes == 0 ? memory : AllocateAgain(allocate);
}

// The allocator keeps what a thread frees for that thread, and in pieces that may never fit again.
// The budget could then hold for the live bytes and still be exceeded.
void DropPages(void* memory) {
  constexpr size_t kMinBytes = 64 << 10;
  const size_t bytes = knows_block_sizes ? malloc_usable_size(memory) : 0;
  if (bytes < kMinBytes) return;
  const auto page_mask = static_cast<uintptr_t>(getpagesize() - 1);
  const uintptr_t first = (reinterpret_cast<uintptr_t>(memory) + page_mask) & ~page_mask;
  const uintptr_t end = (reinterpret_cast<uintptr_t>(memory) + bytes) & ~page_mask;
  const base::KeepErrno keep_errno;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
}

}  // namespace

// A host may replace malloc and free alone. The C library's malloc_usable_size would then misread
// its blocks.
void gpuscope::runtime::InspectAllocator() {
  const auto module_of = [](const char* function) {
    Dl_info module{};
    dladdr(dlsym(RTLD_DEFAULT, function), &module);
    return module.dli_fbase;
  };
  knows_block_sizes = module_of("malloc") == module_of("malloc_usable_size");
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

void* __real_malloc(size_t bytes);
void* __real_calloc(size_t count, size_t bytes);
void* __real_realloc(void* memory, size_t bytes);
void __real_free(void* memory);

void __wrap_free(void* memory) {
  if (memory != nullptr && gpuscope::runtime::DropsFreedPages()) DropPages(memory);
  __real_free(memory);
}

void* __wrap_malloc(size_t bytes) {
  return AllocateOrWait(bytes, [=] { return __real_malloc(bytes); });
}

void* __wrap_calloc(size_t count, size_t bytes) {
  return AllocateOrWait(count * bytes, [=] { return __real_calloc(count, bytes); });
}

void* __wrap_realloc(void* memory, size_t bytes) {
  return AllocateOrWait(bytes, [=] { return __real_realloc(memory, bytes); });
}

// operator new, which does not come to the functions above if the C++ library is a shared one.
void* __wrap__Znwm(size_t bytes) {
  void* const memory = AllocateOrWait(1, [=] { return operator new(bytes, std::nothrow); });
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
