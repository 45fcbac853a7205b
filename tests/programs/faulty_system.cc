#include "programs/faulty_system.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "programs/scenario.h"

namespace {

std::atomic<Disk> disk_state{Disk::kSound};
std::atomic<bool> fault_seen{false};
std::atomic<bool> write_waits{false};

bool OnFileThread() {
  char name[16] = {};
  prctl(PR_GET_NAME, name);
  return std::strcmp(name, "gpuscope-files") == 0;
}

}  // namespace

void SetDisk(Disk disk) { disk_state = disk; }

bool PassOneWrite() { return write_waits.exchange(false); }

void AwaitDiskFault() {
  while (!fault_seen) SleepMs(1);
}

extern "C" ssize_t write(int fd, const void* bytes, size_t size) {
  if (disk_state != Disk::kSound && fd > STDERR_FILENO && OnFileThread()) {
    if (disk_state == Disk::kSlow) SleepMs(2);
    write_waits = disk_state == Disk::kStalled;
    for (; disk_state == Disk::kStalled && write_waits; SleepMs(1)) fault_seen = true;
    if (disk_state == Disk::kFull) {
      // It fills up halfway through.
      if (size > 100) return syscall(SYS_write, fd, bytes, size / 2);
      fault_seen = true;
      errno = ENOSPC;
      return -1;
    }
  }
  return syscall(SYS_write, fd, bytes, size);
}

// Sanitizers call it before they can run checked code.
extern "C" __attribute__((no_sanitize("address", "thread", "undefined"))) pid_t getpid() {
  const char* const fake = std::getenv("FAKE_PID");
  return fake != nullptr ? 1 : static_cast<pid_t>(syscall(SYS_getpid));
}
