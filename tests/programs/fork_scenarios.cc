// Servers that fork. They use NVTX, so that the same code runs with and without the library linked.
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

namespace {

template <class Work>
void InChild(Work work) {
  const pid_t child = fork();
  if (child == 0) {
    work();
    std::exit(0);
  }
  int status = 1;
  Require(waitpid(child, &status, 0) == child && status == 0, "the child exits cleanly");
}

void Work(const char* name) {
  nvtxRangePushA(name);
  Spin(1000);
  nvtxRangePop();
}

}  // namespace

SCENARIO(workers_forked_before_cuda) {
  nvtxMarkA("parent");
  for (int i = 0; i < 3; ++i) InChild([] { Work("worker"); });
}

SCENARIO(fork_after_cuda) {
  Work("before");
  InChild([] {
    nvtxMarkA("child");
    Require(ProcessStatus("Threads") == 1, "the child starts no thread");
  });
  Work("after");
}
