// sim_replay FILE: plays a Kineto trace to whichever profiler CUDA_INJECTION64_PATH names.
#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include "core/clock.h"
#include "core/life_cycle.h"
#include "core/settings.h"
#include "replay/kineto_file.h"
#include "replay/records.h"

namespace sim {
namespace {

// Time for a profiler to start before the first event.
constexpr uint64_t kLeadNs = 200'000'000;

// Zero marks a missing time, and a time with the top bit set came from a negative one.
bool IsOnClock(uint64_t ns) { return ns != 0 && ns <= INT64_MAX; }

uint64_t FirstTimeNs(const std::vector<Replayed>& records) {
  uint64_t first_ns = UINT64_MAX;
  for (const Replayed& record : records) {
    if (IsOnClock(record.start_ns)) first_ns = std::min(first_ns, record.start_ns);
    if (IsOnClock(record.end_ns)) first_ns = std::min(first_ns, record.end_ns);
  }
  return first_ns != UINT64_MAX ? first_ns : 1;
}

// Lets the CUPTI clock reach `ns`: by waiting while `budget_ns` allows, and otherwise by a step.
void AdvanceTo(uint64_t ns, uint64_t& budget_ns) {
  const uint64_t now_ns = CuptiNowNs();
  if (!IsOnClock(ns) || ns <= now_ns) return;
  if (ns - now_ns > budget_ns) return SetCuptiClock(ns);
  budget_ns -= ns - now_ns;
  SleepUntil(NowNs() + (ns - now_ns));
}

void Play(const std::vector<Replayed>& records) {
  // However slowly the profiler starts, the clock does not pass the first event meanwhile.
  const uint64_t first_ns = FirstTimeNs(records);
  SetCuptiClock(first_ns > kLeadNs ? first_ns - kLeadNs : 1, /*limit_ns=*/first_ns);
  StartCudaForReplay();
  SetCuptiClock(CuptiNowNs());

  uint64_t budget_ns = GetSettings().replay_wait_ns;
  for (const Replayed& record : records) {
    AdvanceTo(record.start_ns, budget_ns);
    AdvanceTo(record.end_ns, budget_ns);
    record.publish();
  }
}

}  // namespace
}  // namespace sim

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: sim_replay FILE\nFILE is a Kineto trace, plain or gzipped.\n");
    return 2;
  }
  try {
    // Never destroyed: the profiler reads kernel names from it in its exit handler.
    static const auto* volatile const file =
        new sim::KinetoFile(sim::ReadKinetoFile(argv[1], sim::IsReplayable));
    sim::Play(sim::MakeRecords(*file));
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "sim_replay: %s: %s\n", argv[1], error.what());
    return 2;
  }
  return 0;
}
