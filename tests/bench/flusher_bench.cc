// What it costs to turn CUPTI's buffers into files. recording.py runs this and checks the trace.
//
//   flusher_bench [BENCHMARK OPTION...] TAPE RECORDS [RECORDS A SECOND]
//
// With no rate, records come as fast as the library takes them. With one, those that it has no
// buffer for are dropped, as CUPTI would drop them.
#include <benchmark/benchmark.h>
#include <gpuscope/gpuscope.h>
#include <valgrind/callgrind.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>

#include "bench/tape.h"

extern "C" int InitializeInjection();  // the driver calls it as CUDA starts

namespace {

using Clock = std::chrono::steady_clock;

double PeakResidentBytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

void Feed(benchmark::State& state, bench::Tape* tape, int64_t rate_hz) {
  const auto when_refused = rate_hz > 0 ? feeder::WhenRefused::kDrop : feeder::WhenRefused::kWait;
  const Clock::time_point start = Clock::now();
  int64_t played = 0;
  for ([[maybe_unused]] auto _ : state) {
    tape->Play(when_refused);
    if (++played % 1024 != 0 || rate_hz == 0) continue;
    std::this_thread::sleep_until(start +
                                  std::chrono::nanoseconds(1'000'000'000) * played / rate_hz);
  }
  // Ends the capture here, since the library cuts its work short at exit.
  gpuscope::Stop();
  for (int round = 0; round < 2 && gpuscope_enabled != 0;) round += gpuscope::Flush() ? 1 : 0;
  state.counters["kernels"] = static_cast<double>(tape->kernels_played());
  state.counters["kernel_sum_ns"] = static_cast<double>(tape->kernel_sum_ns());
  state.counters["peak_bytes"] = PeakResidentBytes();
}

}  // namespace

int main(int argc, char** argv) {
  CALLGRIND_TOGGLE_COLLECT;  // off for this thread, which plays the part of CUPTI
  CALLGRIND_ZERO_STATS;
  benchmark::Initialize(&argc, argv);
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: flusher_bench [BENCHMARK OPTION...] TAPE RECORDS [RECORDS A SECOND]\n";
    return 2;
  }
  bench::Tape tape(argv[1]);
  InitializeInjection();
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it
  benchmark::RegisterBenchmark("Feed", Feed, &tape, argc == 4 ? std::stoll(argv[3]) : 0)
      ->Iterations(std::stoll(argv[2]))
      ->UseRealTime();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
