// Programs that ask for live figures.
#include <gpuscope/gpuscope.h>
#include <gpuscope/stats.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <limits>
#include <thread>
#include <vector>

#include "programs/cuda_work.h"
#include "programs/hostile_names.h"
#include "programs/scenario.h"

namespace {

using gpuscope::LiveStats;
using Clock = std::chrono::steady_clock;

// Figures that reach up to this call.
LiveStats CaughtUp() {
  SleepMs(2);
  const Clock::time_point called = Clock::now();
  for (;; SleepMs(20)) {
    gpuscope::Flush();
    const Clock::time_point asked = Clock::now();
    LiveStats stats = gpuscope::Stats();
    const bool ready = stats.state == LiveStats::State::kReady;
    if (ready && asked - std::chrono::nanoseconds(stats.age_ns) > called) return stats;
    Require(asked - called < std::chrono::seconds(40), "the figures catch up");
  }
}

void Print(const LiveStats& stats) {
  const auto times = [](const gpuscope::TimeStats& time) {
    return "{\"count\":" + std::to_string(time.count) + ",\"ns\":" + std::to_string(time.total_ns) +
           ",\"p50_ns\":" + std::to_string(time.p50_ns) +
           ",\"p99_ns\":" + std::to_string(time.p99_ns) + "}";
  };
  std::cout << "{\"state\":" << static_cast<int>(stats.state) << ",\"note\":\"" << stats.note
            << "\",\"window_ns\":" << stats.window_ns;
  for (const gpuscope::ScopeStats& scope : stats.scopes) {
    std::cout << ",\"scope " << scope.path << "\":{\"host\":" << times(scope.host)
              << ",\"gpu\":" << times(scope.gpu) << "}";
  }
  for (const gpuscope::DeviceStats& device : stats.devices) {
    std::cout << ",\"device " << device.index << "\":{\"busy_ns\":" << device.busy_ns
              << ",\"traced_ns\":" << device.traced_ns
              << ",\"allocated\":" << device.allocated_bytes << "}";
  }
  for (const gpuscope::LossStats& loss : stats.losses) {
    std::cout << ",\"loss " << loss.reason << "\":" << loss.count;
  }
  std::cout << "}\n" << std::flush;
}

void Serve(int steps) {
  cudaStream_t stream = NewStream();
  cudaGraphExec_t graph = CaptureGraph(stream, [&] {
    GPUSCOPE("layer");
    Spin(3'000, stream);
    Spin(4'000, stream);
  });
  const gpuscope::Range shift("shift");
  GPUSCOPE("serve");
  for (int step = 0; step < steps; ++step) {
    GPUSCOPE("step");
    {
      GPUSCOPE("attention");
      Spin(step % 50 == 0 ? 5'000'000 : 1'000 + 517 * (step % 37), stream);
    }
    Check(cudaGraphLaunch(graph, stream));
    if (step % 50 == 0) gpuscope::Flush();
  }
  Check(cudaStreamSynchronize(stream));
}

void AwaitFile(const char* name) {
  for (int i = 0; !std::filesystem::exists(name); ++i) {
    Require(i < 6000, "the test lets the program end");
    SleepMs(10);
  }
}

}  // namespace

SCENARIO(live_serving) {
  gpuscope::Stats();
  void* kept = nullptr;
  void* freed = nullptr;
  Check(cudaMalloc(&kept, 3 << 20));
  Check(cudaMalloc(&freed, 1 << 20));
  std::atomic<bool> done{false};
  std::thread reader([&] {
    for (; !done; SleepMs(1)) gpuscope::Stats();
  });
  std::thread other(Serve, 300);
  Serve(400);
  other.join();
  Check(cudaFree(freed));
  done = true;
  reader.join();
  Print(CaughtUp());
}

SCENARIO(live_once) { Print(gpuscope::Stats()); }

SCENARIO(live_asks_late) {
  void* memory = nullptr;
  Check(cudaMalloc(&memory, 5 << 20));
  gpuscope::Mark(std::string(1 << 20, 'x'));
  { GPUSCOPE("before"); }
  gpuscope::Flush();
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    char name[32] = {};
    if (FILE* file = std::fopen((task.path() / "comm").c_str(), "r")) {
      Require(std::fgets(name, sizeof name, file) == nullptr ||
                  std::strcmp(name, "gpuscope-live\n") != 0,
              "nothing is joined before the first call");
      std::fclose(file);
    }
  }
  Print(gpuscope::Stats());
  {
    GPUSCOPE("after");
    Spin(7'000);
  }
  Check(cudaDeviceSynchronize());
  Print(CaughtUp());
}

SCENARIO(live_forks) {
  gpuscope::Stats();
  { GPUSCOPE("parent"); }
  CaughtUp();
  for (const bool after_cuda : {false, true}) {
    if (after_cuda) Check(cudaFree(nullptr));
    const pid_t child = fork();
    if (child == 0) {
      const LiveStats first = gpuscope::Stats();
      { GPUSCOPE("child"); }
      Print(after_cuda ? first : CaughtUp());
      _exit(0);
    }
    int status = -1;
    Require(waitpid(child, &status, 0) == child && status == 0, "the child ends well");
  }
  Print(CaughtUp());
}

SCENARIO(live_other_versions) {
  gpuscope::Stats();
  { GPUSCOPE("one"); }
  CaughtUp();
  struct {
    gpuscope_stats_scope known;
    uint64_t later;
  } row{};
  gpuscope_stats* const stats = gpuscope_stats_take();
  row.later = row.known.gpu_count = 9;
  gpuscope_stats_read_scope(stats, 0, &row.known, offsetof(gpuscope_stats_scope, gpu_count));
  Require(row.known.host_count == 1 && row.known.gpu_count == 9, "a short structure is kept to");
  gpuscope_stats_read_scope(stats, 0, &row.known, sizeof row);
  Require(row.known.gpu_count == 0 && row.later == 0, "the rest of a long one is zeroed");
  Require(gpuscope_stats_read_scope(stats, 1, &row.known, sizeof row) == 0, "there is one row");
  gpuscope_stats_release(stats);
}

SCENARIO(live_main_thread_exits) {
  gpuscope::Stats();
  { GPUSCOPE("one"); }
  CaughtUp();
  pthread_exit(nullptr);
}

// Argument: how many names. It never asks for figures, and runs until there is a file named "end".
SCENARIO(live_many_names) {
  std::vector<std::string> names = HostileNames();
  names.insert(names.end(), {"high\xFE", std::string(300, 'x'), "(others)", "a/b", "\r}{,="});
  for (const std::string& name : names) {
    const gpuscope::Range range(name);
    GPUSCOPE(name);
    Spin(1'000);
    gpuscope::Counter(name, 1);
    gpuscope::TrackAlloc(name, &name, 1);
  }
  {
    GPUSCOPE("a");
    GPUSCOPE("b");
  }
  for (int64_t i = 0; i < NumberArgument(0); ++i) GPUSCOPE("name " + std::to_string(i));
  Check(cudaDeviceSynchronize());
  AwaitFile("end");
}

// Argument: a file with the GPU time of each step, in nanoseconds.
SCENARIO(live_host_of_a_fleet) {
  gpuscope::Counter("nan", std::numeric_limits<double>::quiet_NaN());
  gpuscope::Counter("high", std::numeric_limits<double>::infinity());
  gpuscope::Counter("low", -std::numeric_limits<double>::infinity());
  gpuscope::Counter("third", 1.0 / 3);
  std::vector<char> pages(3);
  for (const char& page : pages) gpuscope::TrackAlloc("kv_cache", &page, 4096);
  std::thread([&] { gpuscope::TrackFree("kv_cache", pages.data()); }).join();
  std::ifstream times(Argument(0));
  int steps = 0;
  for (uint64_t gpu_ns = 0; times >> gpu_ns;) {
    GPUSCOPE("step");
    gpuscope::Counter("steps", ++steps);
    Spin(gpu_ns);
    if (steps % 50 == 0) Check(cudaDeviceSynchronize());
  }
  Check(cudaDeviceSynchronize());
  AwaitFile("end");
}

SCENARIO(live_requests) {
  Check(cudaFree(nullptr));
  gpuscope::Range first("request", "request", 1);
  gpuscope::Range second("request", "request", 2);
  std::thread([&] {
    Spin(600'000);
    first.End();
    Spin(50'000);
    second.End();
    GPUSCOPE("batch", "request", 2, "request", "\x1B[2J", "size", 2);
    Spin(80'000);
  }).join();
  Spin(1'000);
  Check(cudaDeviceSynchronize());
}
