#include "core/completion.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "core/clock.h"

namespace sim {
namespace {

constexpr uint64_t kUnknownNs = UINT64_MAX;

struct Resolutions {
  std::mutex mutex;
  std::condition_variable changed;
};

Resolutions& GetResolutions() {
  static auto* const resolutions = new Resolutions;
  return *resolutions;
}

}  // namespace

Completion Completion::Held() {
  Completion held;
  held.late_at_ns_ = std::make_shared<std::atomic<uint64_t>>(kUnknownNs);
  return held;
}

void Completion::Resolve(uint64_t machine_ns) const {
  const std::lock_guard lock(GetResolutions().mutex);
  *late_at_ns_ = machine_ns;
  GetResolutions().changed.notify_all();
}

bool Completion::IsHeld() const { return late_at_ns_ != nullptr && *late_at_ns_ == kUnknownNs; }

uint64_t Completion::AtNs() const {
  return late_at_ns_ != nullptr ? std::min(late_at_ns_->load(), kNeverNs) : at_ns_;
}

void Completion::Wait() const {
  if (IsHeld()) {
    std::unique_lock lock(GetResolutions().mutex);
    GetResolutions().changed.wait(lock, [this] { return !IsHeld(); });
  }
  SleepUntil(AtNs());
}

}  // namespace sim
