#include "runtime/os/file_thread.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>

#include "runtime/os/own_threads.h"

namespace gpuscope::runtime {
namespace {

__thread FileThread* own_file_thread __attribute__((tls_model("initial-exec"))) = nullptr;

}  // namespace

// The calls are raw, since tools in the host that follow descriptors must not take these for the
// host's.
bool LeaveHostsDescriptors() {
  // close_range and CLOSE_RANGE_UNSHARE, which older headers lack.
  constexpr long kCloseRange = 436;
  constexpr unsigned kUnshare = 2;
  if (syscall(kCloseRange, 0U, ~0U, kUnshare) != 0) return false;
  // Those tools, such as ThreadSanitizer, know a file by its number. So the low numbers, which the
  // host uses, are filled with a descriptor that can be neither read nor written, and each file
  // thread starts a little higher than the one before.
  constexpr rlim_t kMaxHostNumbers = 512;
  constexpr rlim_t kNumbersForEach = 8;
  static std::atomic<rlim_t> threads{0};
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const auto filled = static_cast<long>(
      std::min(limit.rlim_cur / 4 * 3, kMaxHostNumbers + threads++ % 16 * kNumbersForEach));
  long fd = syscall(SYS_openat, AT_FDCWD, "/", O_PATH);
  while (fd >= 0 && fd < filled) fd = syscall(SYS_dup, 0);
  return true;
}

struct FileThread::Handover {
  std::mutex mutex;
  std::condition_variable changed;
  const absl::FunctionRef<void()>* work = nullptr;  // null once done
  std::exception_ptr failure;
  bool closed = false;

  void Serve() {
    LeaveHostsDescriptors();
    for (std::unique_lock lock(mutex);; changed.notify_one()) {
      changed.wait(lock, [&] { return work != nullptr || closed; });
      if (closed) return;
      try {
        (*work)();
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
      work = nullptr;
    }
  }
};

FileThread::FileThread() : handover_(std::make_shared<Handover>()) {
  if (StartThread("gpuscope-files", [handover = handover_] { handover->Serve(); }).ok()) {
    own_file_thread = this;
  }
}

FileThread::~FileThread() {
  own_file_thread = nullptr;
  const std::lock_guard lock(handover_->mutex);
  handover_->closed = true;
  handover_->changed.notify_one();
}

void FileThread::Run(absl::FunctionRef<void()> work) {
  if (own_file_thread == nullptr) return work();
  Handover& handover = *own_file_thread->handover_;
  std::unique_lock lock(handover.mutex);
  handover.work = &work;
  handover.changed.notify_one();
  handover.changed.wait(lock, [&] { return handover.work == nullptr; });
  if (handover.failure) std::rethrow_exception(std::exchange(handover.failure, nullptr));
}

}  // namespace gpuscope::runtime
