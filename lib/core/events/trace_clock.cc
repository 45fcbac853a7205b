#include "core/events/trace_clock.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/base/clock.h"
#include "core/format/records.h"

namespace gpuscope::events {
namespace {

constexpr size_t kMaxSamples = 256;
constexpr size_t kMaxEpochs = 16;
constexpr int64_t kMinStepNs = 20'000;
// NTP slews the monotonic clock by up to 500 ppm, and CUPTI's may be the raw one.
constexpr int64_t kDriftDivisor = 1000;

// Leaves room for events a little before the start, and for a run of many years.
bool CanStartAt(int64_t origin_ns) {
  return origin_ns >= base::kSecondNs && origin_ns <= format::kMaxTimeNs / 4 * 3;
}

int64_t OriginFor(int64_t source_ns) { return CanStartAt(source_ns) ? source_ns : base::kSecondNs; }

}  // namespace

ClockReading ReadClocks(const std::function<int64_t()>& read_source_ns) {
  ClockReading best;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const int64_t before_ns = base::MonotonicNs();
    const uint64_t before_ticks = base::Ticks();
    const int64_t source_ns = read_source_ns();
    const uint64_t ticks = base::Ticks() - before_ticks;
    const int64_t elapsed_ns = base::MonotonicNs() - before_ns;
    if (attempt == 0 || elapsed_ns < best.uncertainty_ns) {
      best = {before_ticks + ticks / 2, source_ns, before_ns + elapsed_ns / 2, elapsed_ns};
    }
  }
  return best;
}

TraceClock::TraceClock(const ClockReading& first)
    : latest_(first),
      origin_ns_(OriginFor(first.source_ns)),
      samples_{{first.ticks, origin_ns_}},
      epochs_{{first.source_ns, first.source_ns, origin_ns_ - first.source_ns}} {}

TraceClock::TraceClock(Sample oldest, Sample latest)
    : origin_ns_(oldest.trace_ns), samples_{latest}, epochs_{{0, 0, 0}} {
  if (oldest.ticks < latest.ticks) samples_.push_front(oldest);
}

void TraceClock::Add(const ClockReading& reading) {
  const int64_t elapsed_ns = reading.monotonic_ns - latest_.monotonic_ns;
  const int64_t step_ns = reading.source_ns - latest_.source_ns - elapsed_ns;
  const int64_t noise_ns =
      reading.uncertainty_ns + latest_.uncertainty_ns + elapsed_ns / kDriftDivisor;
  if (std::abs(step_ns) > kMinStepNs + noise_ns) HandleStep(step_ns, reading);
  latest_ = reading;
  epochs_.back().last_source_ns = reading.source_ns;
  // The tick counter restarts when the machine is suspended or migrated.
  const int64_t trace_ns = std::max(reading.source_ns + epochs_.back().offset_ns, latest_ns());
  if (reading.ticks <= samples_.back().ticks) samples_.clear();
  samples_.push_back({reading.ticks, trace_ns});
  if (samples_.size() > kMaxSamples) samples_.pop_front();
}

void TraceClock::HandleStep(int64_t step_ns, const ClockReading& after) {
  if (!in_use_ && CanStartAt(origin_ns_ + step_ns)) {
    origin_ns_ += step_ns;
    epochs_.back().first_source_ns += step_ns;
    for (Sample& sample : samples_) sample.trace_ns += step_ns;
    return;
  }
  // The step came at an unknown time between the two readings, so both epochs cover that interval.
  epochs_.back().last_source_ns = after.source_ns - step_ns;
  epochs_.push_back(
      {latest_.source_ns + step_ns, after.source_ns, epochs_.back().offset_ns - step_ns});
  if (epochs_.size() > kMaxEpochs) epochs_.erase(epochs_.begin());
}

// After a step back some source times occur twice; the later epoch takes them.
const TraceClock::Epoch& TraceClock::NearestEpoch(int64_t source_ns) const {
  const auto distance_ns = [&](const Epoch& epoch) {
    return std::max(
        {epoch.first_source_ns - source_ns, source_ns - epoch.last_source_ns, int64_t{0}});
  };
  return *std::min_element(epochs_.rbegin(), epochs_.rend(), [&](const Epoch& a, const Epoch& b) {
    return distance_ns(a) < distance_ns(b);
  });
}

int64_t TraceClock::FromTicks(uint64_t ticks) {
  in_use_ = true;
  if (samples_.size() == 1) return latest_ns();
  auto after = samples_.end() - 1;
  auto before = after - 1;
  while (ticks < before->ticks && before != samples_.begin()) after = before--;
  // Outside the samples, the longest baseline gives the best rate.
  if (ticks < before->ticks) after = samples_.end() - 1;
  if (ticks > after->ticks) before = samples_.begin();
  const double ns_per_tick = static_cast<double>(after->trace_ns - before->trace_ns) /
                             static_cast<double>(after->ticks - before->ticks);
  const auto elapsed_ticks = static_cast<double>(static_cast<int64_t>(ticks - before->ticks));
  constexpr double kMaxElapsedNs = 1e17;
  const double elapsed_ns = std::clamp(elapsed_ticks * ns_per_tick, -kMaxElapsedNs, kMaxElapsedNs);
  return format::ValidTime(before->trace_ns + int64_t{std::llround(elapsed_ns)});
}

}  // namespace gpuscope::events
