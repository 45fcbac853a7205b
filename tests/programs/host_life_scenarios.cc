// What hosts do to their own process, with no CUDA.
#include <fcntl.h>
#include <gpuscope/gpuscope.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "programs/scenario.h"

namespace {

struct ScopesAtBothEnds {
  ScopesAtBothEnds(const char* constructor, const char* destructor) : name(destructor) {
    GPUSCOPE(constructor);
  }
  ~ScopesAtBothEnds() { GPUSCOPE(name); }
  const char* name;
};

struct StaticScopes {
  StaticScopes() {
    if (std::getenv("STATIC_SCOPES") != nullptr)
      static const ScopesAtBothEnds ends("static in", "static out");
  }
} const before_main;

void Throw(int depth) {
  GPUSCOPE("level");
  const gpuscope::Range range("range");
  if (depth == 1) throw std::runtime_error("expected");
  Throw(depth - 1);
}

}  // namespace

SCENARIO(constructors_and_destructors) {
  std::thread([] {
    // Made after the library's key, so its destructor runs after the thread has been retired.
    static pthread_key_t key;
    pthread_key_create(&key, [](void*) { GPUSCOPE("key destructor"); });
    pthread_setspecific(key, &key);
    thread_local const ScopesAtBothEnds ends("thread in", "thread out");
  }).join();
}

SCENARIO(exceptions) {
  try {
    Throw(3);
  } catch (const std::runtime_error& error) {
    GPUSCOPE("caught", "what", error.what());
  }
}

SCENARIO(thread_older_than_capture) {
  std::atomic<int> stage{0};
  std::thread old([&] {
    GPUSCOPE("loop");
    for (stage = 1; stage != 2;) SleepMs(1);
    GPUSCOPE("work");
  });
  while (stage != 1) SleepMs(1);
  gpuscope::Start();
  stage = 2;
  old.join();
}

// Marks "early" at once, and then goes on until the capture's JSON appears.
SCENARIO(until_capture_ends) {
  gpuscope::Mark("early");
  while (std::system("ls *.json >/dev/null 2>&1") != 0) {
    gpuscope::Mark("during");
    SleepMs(5);
  }
  gpuscope::Mark("late");
}

SCENARIO(main_thread_exits_first) {
  std::thread([] {
    SleepMs(50);
    GPUSCOPE("last thread");
    std::puts("done");
  }).detach();
  pthread_exit(nullptr);
}

// A signal that the host blocks must wait for the host, not go to one of the library's threads.
SCENARIO(waits_for_signal) {
  GPUSCOPE("main");
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  kill(getpid(), SIGTERM);
  gpuscope::Flush();
  int signal = 0;
  sigwait(&signals, &signal);
}

SCENARIO(stderr_is_a_broken_pipe) {
  int ends[2];
  Require(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0, "a pipe");
}

SCENARIO(stderr_is_a_full_pipe) {
  int ends[2];
  Require(pipe2(ends, O_NONBLOCK) == 0, "a pipe");
  while (write(ends[1], "x", 1) == 1) {
  }
  Require(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], STDERR_FILENO) >= 0, "it blocks");
}

// Changes folder, closes every descriptor, and opens a file of its own under each old number.
SCENARIO(becomes_a_daemon) {
  umask(0);
  gpuscope::Mark("before");
  gpuscope::Flush();
  const int own = open("own", O_WRONLY | O_CREAT, 0600);
  for (int fd = 3; fd < 32; ++fd) dup2(own, fd);
  Require(chdir("/") == 0, "the folder changes");
  gpuscope::Mark("after");
}

// Argument: how many children. Each is forked while another thread and the flusher are busy.
SCENARIO(fork_storm) {
  std::atomic<bool> done{false};
  std::thread busy([&] {
    for (int i = 0; !done; ++i) {
      GPUSCOPE("busy", "i", i);
      if (i % 200 == 0) gpuscope::Flush();
    }
  });
  GPUSCOPE("parent");
  for (int64_t i = 0; i < NumberArgument(0); ++i) {
    const pid_t child = fork();
    if (child == 0) {
      if (i % 3 == 0) execl("/bin/true", "true", nullptr);
      if (i % 3 == 1) gpuscope::Mark("child");
      std::exit(0);
    }
    int status = 1;
    Require(waitpid(child, &status, 0) == child && status == 0, "the child exits cleanly");
  }
  done = true;
  busy.join();
}

SCENARIO(says_if_privileged) {
  GPUSCOPE("main");
  std::printf("%lu\n", getauxval(AT_SECURE));
}
