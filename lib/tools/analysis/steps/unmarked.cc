#include "tools/analysis/steps/unmarked.h"

#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/base/tally.h"
#include "tools/analysis/steps/repeats.h"
#include "tools/analysis/steps/waits.h"

namespace gpuscope::analysis {
namespace {

// Threads interleave differently each time, so the one that launches the most is tried alone first.
class LaunchingThreads {
 public:
  LaunchingThreads(const model::Trace& trace, const Launches& launches)
      : trace_(trace), all_(launches) {
    absl::flat_hash_map<uint32_t, int64_t> launched_ns;  // by thread
    for (const Launch& launch : launches) {
      base::Accumulate(launched_ns[ThreadOf(launch)], launch.gpu_ns);
      base::Accumulate(total_ns_, launch.gpu_ns);
    }
    is_alone_ = launched_ns.size() <= 1;
    main_ = base::KeyOfLargest(launched_ns);
    main_ns_ = std::exchange(launched_ns[main_], -1);
    second_ = base::KeyOfLargest(launched_ns);
    second_ns_ = launched_ns[second_];
    if (is_alone_ || main_ns_ <= total_ns_ / 20) return;
    own_.reserve(launches.size());
    absl::c_copy_if(launches, std::back_inserter(own_),
                    [&](const Launch& launch) { return ThreadOf(launch) == main_; });
  }

  Candidate FromWaits() const {
    Candidate found = FindWaitSteps(trace_, OfMain(), main_);
    if (found.empty()) {
      // A thread that launches a backward pass leaves the waiting to the one that runs the loop.
      return second_ns_ > total_ns_ / 10 ? FindWaitSteps(trace_, all_, second_) : Candidate();
    }
    if (main_ns_ >= total_ns_ / 3 * 2) return found;
    // In a pool, threads take turns, so one thread's loop skips the other threads' steps.
    Candidate shared = FindWaitSteps(trace_, all_, format::kNoId);
    return IsAround(found, shared) ? std::move(shared) : std::move(found);
  }

  Candidate FromLaunches() const {
    Candidate found = RepeatsOf(OfMain());
    if (!found.empty() && !found.origin.may_be_layers) return found;
    // A thread that launches nothing may be the one that waits.
    Candidate waits = FindWaitSteps(trace_, all_, format::kNoId);
    if (found.empty() ? !waits.empty() : IsAround(waits, found)) return waits;
    return found.empty() && !is_alone_ ? RepeatsOf(all_) : std::move(found);
  }

 private:
  uint32_t ThreadOf(const Launch& launch) const {
    return launch.call == model::kNoRow ? 0 : trace_.CallerOf(launch.call);
  }
  const Launches& OfMain() const { return is_alone_ ? all_ : own_; }

  Candidate RepeatsOf(const Launches& launches) const {
    Candidate graphs = FindGraphSteps(trace_, launches);
    return graphs.empty() ? FindRepeatedSteps(trace_, launches) : std::move(graphs);
  }

  const model::Trace& trace_;
  const Launches& all_;
  Launches own_;  // empty if the main thread is alone, or is one of very many
  bool is_alone_ = false;
  uint32_t main_ = 0, second_ = 0;
  int64_t total_ns_ = 0, main_ns_ = 0, second_ns_ = 0;
};

}  // namespace

Candidate FindUnmarkedLoop(const model::Trace& trace, const Launches& launches) {
  const LaunchingThreads threads(trace, launches);
  Candidate found = threads.FromWaits();
  return found.empty() ? threads.FromLaunches() : std::move(found);
}

Candidate FindLoopOfWaits(const model::Trace& trace, const Launches& launches) {
  return LaunchingThreads(trace, launches).FromWaits();
}

}  // namespace gpuscope::analysis
