#include "runtime/os/fork_guard.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace gpuscope::runtime {
namespace {

// The exit status of a child that returns `answer()`.
template <class Answer>
int AskChild(Answer answer) {
  const pid_t child = fork();
  if (child == 0) _exit(answer());
  int status = -1;
  waitpid(child, &status, 0);
  return WEXITSTATUS(status);
}

TEST(ForkGuard, AForkWaitsOutEvenASlowHolder) {
  InstallForkGuards();
  std::atomic<int> progress{0};
  std::thread holder([&] {
    const ForkGuard outer;
    { const ForkGuard inner; }
    progress = 1;
    std::this_thread::sleep_for(std::chrono::milliseconds(1500));
    progress = 2;
  });
  while (progress == 0) std::this_thread::yield();
  EXPECT_EQ(AskChild([&] { return progress.load(); }), 2);
  holder.join();
}

}  // namespace
}  // namespace gpuscope::runtime
