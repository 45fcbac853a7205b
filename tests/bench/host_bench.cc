// What the library costs the host's own threads. recording.py runs these and checks their traces.
#include <benchmark/benchmark.h>
#include <execinfo.h>
#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include <array>
#include <chrono>
#include <cstdint>

#include "bench/feeder.h"

extern "C" int InitializeInjection();  // the driver calls it as CUDA starts

namespace {

// Few enough for the library's blocks to hold them all, from two threads, should the flusher get
// no processor.
constexpr int kTurns = 50'000;

const uint32_t launch_id = feeder::NameCall(CUPTI_CB_DOMAIN_RUNTIME_API, "cudaLaunchKernel");
const uint32_t sync_id = feeder::NameCall(CUPTI_CB_DOMAIN_RUNTIME_API, "cudaStreamSynchronize");

// The barrier stands for the work in a scope, across which the compiler can keep nothing.
void Work() { benchmark::ClobberMemory(); }

// Under callgrind, only this loop is counted, and each run gives one dump.
template <class Turn>
void Repeat(benchmark::State& state, const char* name, Turn turn) {
  CALLGRIND_TOGGLE_COLLECT;
  for ([[maybe_unused]] auto _ : state) turn();
  CALLGRIND_TOGGLE_COLLECT;
  CALLGRIND_DUMP_STATS_AT(name);
}

void Burst(benchmark::internal::Benchmark* benchmark) {
  benchmark->Iterations(kTurns)->Setup([](const benchmark::State&) {
    InitializeInjection();
    while (gpuscope_enabled != 0 && !gpuscope::Flush()) {
    }
  });
}

// The least that a tracer can do. Its ring stays in the first-level cache.
void Floor(benchmark::State& state) {
  struct Record {
    uint64_t begin_ticks, end_ticks;
    const char* name;
  };
  thread_local std::array<Record, 1024> ring;
  thread_local size_t next = 0;
  benchmark::DoNotOptimize(ring.data());
  Repeat(state, "Floor", [] {
    const uint64_t begin_ticks = __builtin_ia32_rdtsc();
    Work();
    ring[next++ % ring.size()] = {begin_ticks, __builtin_ia32_rdtsc(), "scope"};
  });
}
BENCHMARK(Floor)->Apply(Burst)->Threads(1)->Threads(2);

void Scope(benchmark::State& state) {
  Repeat(state, "Scope", [] {
    GPUSCOPE("scope");
    Work();
  });
}
BENCHMARK(Scope)->Apply(Burst)->Threads(1)->Threads(2);

void ScopeWithNumber(benchmark::State& state) {
  Repeat(state, "ScopeWithNumber", [batch = 0]() mutable {
    GPUSCOPE("scope_with_number", "batch", ++batch);
    Work();
  });
}
BENCHMARK(ScopeWithNumber)->Apply(Burst)->Threads(1);

void Nvtx(benchmark::State& state) {
  Repeat(state, "Nvtx", [] {
    nvtxRangePushA("self_attention.forward");
    Work();
    nvtxRangePop();
  });
}
BENCHMARK(Nvtx)->Apply(Burst)->Threads(1);

// Runs `work` that many frames further down the stack.
template <class Function>
__attribute__((noinline)) void Below(int frames, const Function& work) {
  frames == 0 ? work() : Below(frames - 1, work);
  Work();  // no tail call
}
constexpr int kAddedFrames = 16;

void Backtrace(benchmark::State& state) {
  Below(kAddedFrames, [&] {
    Repeat(state, "Backtrace", [] {
      std::array<void*, 64> frames;
      benchmark::DoNotOptimize(backtrace(frames.data(), frames.size()));
    });
  });
}
BENCHMARK(Backtrace)->Apply(Burst)->Iterations(kTurns / 10)->Threads(1);

uint32_t correlation = 0;

void AppendCall(uint32_t id, uint64_t start_ns, uint64_t end_ns, uint32_t call_correlation) {
  static const auto thread = static_cast<uint32_t>(gettid());
  const CUpti_ActivityAPI call{
      CUPTI_ACTIVITY_KIND_RUNTIME, id, start_ns, end_ns, 0, thread, call_correlation, 0};
  feeder::Append(&call, feeder::WhenRefused::kWait);
}

void BlockingCall(benchmark::State& state) {
  const uint32_t first = correlation + 1;
  feeder::SetRecordsAreLate(true);
  Below(kAddedFrames,
        [&] { Repeat(state, "BlockingCall", [] { feeder::Call(sync_id, ++correlation); }); });
  // Writing these is CUPTI's work.
  for (uint32_t id = first; id <= correlation; ++id) {
    const uint64_t now_ns = feeder::NowNs();
    AppendCall(sync_id, now_ns, now_ns + 1, id);
  }
  feeder::SetRecordsAreLate(false);
}
BENCHMARK(BlockingCall)->Apply(Burst)->Threads(1);

void Launch(benchmark::State& state) {
  int callbacks = 0;
  Repeat(state, "Launch", [&] { callbacks += feeder::Call(launch_id, ++correlation); });
  state.counters["callbacks"] = callbacks;
}
BENCHMARK(Launch)->Apply(Burst)->Threads(1);

// A capture of that many launch calls. The time and the count are those of Stop alone.
void Stop(benchmark::State& state) {
  using Clock = std::chrono::steady_clock;
  for ([[maybe_unused]] auto _ : state) {
    gpuscope::Start();
    for (int64_t call = 0; call < state.range(0); ++call) {
      const uint64_t now_ns = feeder::NowNs();
      AppendCall(launch_id, now_ns, now_ns + 1, ++correlation);
    }
    const Clock::time_point start = Clock::now();
    CALLGRIND_TOGGLE_COLLECT;
    gpuscope::Stop();
    CALLGRIND_TOGGLE_COLLECT;
    state.SetIterationTime(std::chrono::duration<double>(Clock::now() - start).count());
    CALLGRIND_DUMP_STATS_AT("Stop");
    gpuscope::Flush();
    state.counters["written_ns"] =
        std::chrono::duration<double, std::nano>(Clock::now() - start).count();
  }
}
BENCHMARK(Stop)->Apply(Burst)->Iterations(1)->UseManualTime()->Arg(200'000)->Arg(2'000'000);

}  // namespace

BENCHMARK_MAIN();
