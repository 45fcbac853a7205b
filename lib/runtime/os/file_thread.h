// Keeps the library's files out of the host's table of descriptors.
//
// A host may close every descriptor, or count on getting a certain number from open. No check can
// make a shared table safe against that, so the library's files are opened, used and closed on
// threads that each have a table of their own. The threads that decide what to write must keep the
// host's table, in which stderr and the driver's descriptors are. So each of them has a file
// thread, and hands it the system calls:
//
//   const FileThread file_thread;    // for as long as this thread has files
//   const int fd = OnFileThread([&] { return open(path, O_WRONLY); });
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"

namespace gpuscope::runtime {

// Gives the calling thread a table of its own, with no file in it. The thread can then neither
// print nor call CUPTI. Returns false if the kernel refuses.
bool LeaveHostsDescriptors();

// Serves the thread that makes it. If its thread cannot be started, or the kernel is older than
// Linux 5.9, the descriptors are in the host's table after all.
class FileThread {
 public:
  FileThread();
  FileThread(const FileThread&) = delete;
  FileThread& operator=(const FileThread&) = delete;
  ~FileThread();

  // Runs `work` on the caller's file thread and waits for it; without one, runs it on the caller.
  // Descriptors are valid only inside such calls by the same thread. `work` must not print.
  static void Run(absl::FunctionRef<void()> work);

 private:
  struct Handover;

  std::shared_ptr<Handover> handover_;
};

// FileThread::Run for work that has a result.
template <class Work>
auto OnFileThread(const Work& work) {
  std::optional<decltype(work())> result;
  FileThread::Run([&] { result.emplace(work()); });
  return *std::move(result);  // NOLINT(bugprone-unchecked-optional-access): Run has set it
}

}  // namespace gpuscope::runtime
