#include "runtime/nvml/memory_sampler.h"

#include <algorithm>
#include <utility>

#include "core/base/clock.h"

namespace gpuscope::runtime {
namespace {

constexpr int64_t kMinPeriodNs = 10 * base::kMillisecondNs;
constexpr int64_t kMaxPeriodNs = base::kSecondNs;
constexpr size_t kMaxWaitingSamples = 1024;  // reached only while the flusher waits for the disk

// The pause between samples is short at first, so that a short capture shows a trend. NVML takes
// driver locks that the host's calls need too, so the pause is also twenty times as long as a
// round, up to ten seconds.
int64_t PeriodNs(int64_t capture_age_ns, int64_t round_ns) {
  return std::max(std::clamp(capture_age_ns / 50, kMinPeriodNs, kMaxPeriodNs),
                  std::min(20 * round_ns, 10 * kMaxPeriodNs));
}

}  // namespace

void MemorySampler::LoadNvml() {
  if (wanted_) nvml_ = Nvml::Load();
  loaded_ = nvml_.has_value();
}

void MemorySampler::Watch(DeviceSet devices) {
  watched_ |= devices;
  if (!loaded_ || watched_ == 0 || !schedule_.AnyUnfinished()) return;
  if (worker_.started() || worker_.stop_requested()) return;
  worker_.Start("gpuscope-nvml", [this] { Run(); }).IgnoreError();  // the next call tries again
}

std::vector<MemorySampler::Sample> MemorySampler::TakeSamples() {
  const std::lock_guard lock(mutex_);
  return std::exchange(samples_, {});
}

void MemorySampler::Finish() {
  constexpr int64_t kTimeoutNs = 500 * base::kMillisecondNs;
  const int64_t now_ns = base::MonotonicNs();
  const int64_t busy_ns = now_ns - std::min(busy_since_ns_.load(), now_ns);
  worker_.Stop(kTimeoutNs - busy_ns);
}

void MemorySampler::Run() {
  if (worker_.stop_requested()) return;
  busy_since_ns_ = base::MonotonicNs();
  if (nvml_ && nvml_->Start()) SampleUntilFinished(*nvml_);
}

void MemorySampler::SampleUntilFinished(Nvml& nvml) {
  int64_t capture_seen_ns = base::MonotonicNs();
  int64_t last_round_ns = 0;
  for (int64_t pause_ns = 0; worker_.NextRound(pause_ns);) {
    const int64_t start_ns = base::MonotonicNs();
    if (!SampleIfCapturing(nvml, start_ns)) capture_seen_ns = start_ns;
    // One slow round may only mean that this thread was not running.
    const int64_t round_ns = base::MonotonicNs() - start_ns;
    const int64_t cost_ns = std::min(round_ns, std::exchange(last_round_ns, round_ns));
    pause_ns = PeriodNs(start_ns - capture_seen_ns, cost_ns);
  }
  SampleIfCapturing(nvml, base::MonotonicNs());
}

bool MemorySampler::SampleIfCapturing(Nvml& nvml, int64_t now_ns) {
  const bool capturing = schedule_.AnyUnfinished();
  busy_since_ns_ = now_ns;
  if (capturing) SampleAll(nvml);
  busy_since_ns_ = INT64_MAX;
  return capturing;
}

void MemorySampler::SampleAll(Nvml& nvml) {
  for (uint32_t ordinal = 0; ordinal < kDevicesInSet; ++ordinal) {
    if ((watched_ & OnlyDevice(ordinal)) == 0) continue;
    const auto [entry, added] = devices_.try_emplace(ordinal);
    std::optional<Nvml::Device>& device = entry->second;
    if (added) device = nvml.Find(ordinal);
    const std::optional<UsedMemory> used = device ? nvml.Read(*device) : std::nullopt;
    const std::lock_guard lock(mutex_);
    if (used && samples_.size() < kMaxWaitingSamples) {
      samples_.push_back({base::Ticks(), ordinal, *used});
    }
  }
}

}  // namespace gpuscope::runtime
