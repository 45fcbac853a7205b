// Calls whose stacks are taken, and memory that is sampled. No call here is a tail call.
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <gpuscope/gpuscope.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <thread>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

// Makes the call inside a scope that has its line.
#define AT_LINE(name, call) \
  do {                      \
    GPUSCOPE(name);         \
    Check(call);            \
  } while (false)

namespace {

char block;

__attribute__((noinline)) void Wait() { Check(cudaStreamSynchronize(nullptr)); }

__attribute__((noinline)) void WaitAtDepth(size_t bytes) {
  static_cast<volatile char*>(alloca(bytes + 1))[0] = 0;
  Wait();
}

void Track() { gpuscope::TrackAlloc("pool", &block, 1); }

}  // namespace

SCENARIO(each_kind_of_call) {
  cudaStream_t stream = NewStream();
  void* device = nullptr;
  void* pooled = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  AT_LINE("allocate", cudaMalloc(&device, 1));
  AT_LINE("copy", cudaMemcpy(device, &block, 1, cudaMemcpyHostToDevice));
  AT_LINE("async copy", cudaMemcpyAsync(&block, device, 1, cudaMemcpyDeviceToHost, stream));
  AT_LINE("pool", cudaMallocAsync(&pooled, 1, stream));
  AT_LINE("begin", cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  Spin(1000, stream);
  AT_LINE("end", cudaStreamEndCapture(stream, &graph));
  AT_LINE("instantiate", cudaGraphInstantiate(&executable, graph, 0));
  Check(cudaGraphLaunch(executable, stream));
  Spin(1000, stream);
  AT_LINE("sync", cudaStreamSynchronize(stream));
  AT_LINE("driver sync", cuStreamSynchronize(stream));
  AT_LINE("free", cudaFree(device));
}

// The two differ only in one outer frame. Argument: how many frequent calls.
SCENARIO(rare_among_frequent) {
  for (int64_t left = NumberArgument(0); left > 0; --left) {
    AT_LINE("frequent", (Wait(), cudaSuccess));
    if (left == 1) AT_LINE("rare", (Wait(), cudaSuccess));
  }
}

// No two of the waits are equally deep in the stack. Argument: how many.
SCENARIO(ever_new_stacks) {
  for (int64_t i = 0; i < NumberArgument(0); ++i) WaitAtDepth(i * 64);
  void* device = nullptr;
  AT_LINE("allocate", cudaMalloc(&device, 1));
}

SCENARIO(waits_around_a_window) {
  Wait();
  gpuscope::Start();
  AT_LINE("inside", cudaDeviceSynchronize());
  gpuscope::Stop();
  Wait();
}

// Arguments: how many plugins, then each. One is unloaded before the next takes its place.
SCENARIO(plugins_in_turn) {
  for (int i = 1; i <= NumberArgument(0); ++i) {
    void* const plugin = dlopen(Argument(i).c_str(), RTLD_NOW);
    Require(plugin != nullptr, "the plugin loads");
    reinterpret_cast<void (*)()>(dlsym(plugin, "RunPlugin"))();
    dlclose(plugin);
  }
}

// As a daemon does, it gives every descriptor a new meaning.
SCENARIO(stacks_after_reusing_descriptors) {
  constexpr int kFirst = 3;
  constexpr int kLast = 40;
  Track();
  const int file = open("own file", O_RDWR | O_CREAT | O_EXCL, 0600);
  Require(file >= 0 && write(file, "abc", 3) == 3 && lseek(file, 0, SEEK_SET) == 0, "the file");
  for (int fd = kFirst; fd <= kLast; ++fd) dup2(file, fd);
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR1);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  std::thread([] {
    errno = EINTR;
    Track();
    Require(errno == EINTR, "errno is kept");
    sigset_t after;
    pthread_sigmask(SIG_SETMASK, nullptr, &after);
    Require(sigismember(&after, SIGUSR1) == 1 && sigismember(&after, SIGUSR2) == 0,
            "the signal mask is kept");
  }).join();
  struct stat status {};
  Require(fstat(file, &status) == 0 && status.st_size == 3 && lseek(file, 0, SEEK_CUR) == 0,
          "the file is neither read nor written");
}

// The children need the locks that taking a stack holds.
SCENARIO(forks_while_taking_stacks) {
  std::atomic<bool> done{false};
  std::thread taker([&] {
    while (!done) Track();
  });
  for (int i = 0; i < 50; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      Track();
      _exit(0);
    }
    int status = -1;
    Require(waitpid(child, &status, 0) == child && status == 0, "the child ends");
  }
  done = true;
  taker.join();
}

// Arguments: the device, and how many graphs to build on it. It then holds 64 MiB as well.
SCENARIO(memory_grows) {
  Check(cudaSetDevice(static_cast<int>(NumberArgument(0))));
  cudaStream_t stream = NewStream();
  AwaitWrites(2);
  for (int64_t left = NumberArgument(1); left > 0; --left) {
    CaptureGraph(stream, [&] { Spin(1000, stream); });
  }
  void* device = nullptr;
  Check(cudaMalloc(&device, 64 << 20));
}
