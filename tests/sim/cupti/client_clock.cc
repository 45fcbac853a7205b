#include "cupti/client_clock.h"

#include <cmath>
#include <cstddef>
#include <cstring>

#include "core/clock.h"

namespace sim {
namespace {

// The times of a record lie side by side.
struct TimeFields {
  size_t offset_bytes;
  size_t count;
};

TimeFields TimeFieldsOf(CUpti_ActivityKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return {offsetof(CUpti_ActivityKernel10, start), 2};
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return {offsetof(CUpti_ActivityMemcpy6, start), 2};
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return {offsetof(CUpti_ActivityMemcpyPtoP4, start), 2};
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return {offsetof(CUpti_ActivityMemset4, start), 2};
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return {offsetof(CUpti_ActivityGraphTrace2, start), 2};
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API:
      return {offsetof(CUpti_ActivityAPI, start), 2};
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return {offsetof(CUpti_ActivitySynchronization2, start), 2};
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
      return {offsetof(CUpti_ActivityOverhead3, start), 2};
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return {offsetof(CUpti_ActivityMemory4, timestamp), 1};
    case CUPTI_ACTIVITY_KIND_MEMORY_POOL:
      return {offsetof(CUpti_ActivityMemoryPool3, timestamp), 1};
    default:
      return {0, 0};
  }
}

}  // namespace

// The tightest of a few tries, since the thread may be preempted between two readings.
ClientClock::Reading ClientClock::Read(CUpti_TimestampCallbackFunc read) {
  Reading best;
  uint64_t tightest_ns = UINT64_MAX;
  for (int attempt = 0; attempt < 20; ++attempt) {
    const uint64_t before_ns = CuptiNowNs();
    const uint64_t ticks = read();
    const uint64_t elapsed_ns = CuptiNowNs() - before_ns;
    if (elapsed_ns >= tightest_ns) continue;
    tightest_ns = elapsed_ns;
    best = {before_ns + elapsed_ns / 2, ticks};
  }
  return best;
}

void ClientClock::Register(CUpti_TimestampCallbackFunc read) {
  constexpr uint64_t kCalibrationNs = 10'000'000;
  const bool is_new = read_ != read;
  const Reading first = Read(read);
  if (is_new) SleepUntil(NowNs() + kCalibrationNs);
  const Reading last = Read(read);
  const std::lock_guard lock(mutex_);
  if (is_new) first_ = first;
  last_ = last;
  read_ = read;
}

uint64_t ClientClock::Now() const {
  const CUpti_TimestampCallbackFunc read = read_;
  return read != nullptr ? read() : CuptiNowNs();
}

void ClientClock::Convert(void* record) const {
  const auto since = [](uint64_t from, uint64_t to) {
    return static_cast<double>(static_cast<int64_t>(to - from));
  };
  const auto [offset_bytes, count] = TimeFieldsOf(static_cast<CUpti_Activity*>(record)->kind);
  const std::lock_guard lock(mutex_);
  const double ticks_per_ns =
      since(first_.ticks, last_.ticks) / since(first_.cupti_ns, last_.cupti_ns);
  for (size_t i = 0; i < count; ++i) {
    uint8_t* const field = static_cast<uint8_t*>(record) + offset_bytes + i * sizeof(uint64_t);
    uint64_t time = 0;
    std::memcpy(&time, field, sizeof time);
    if (time != 0) time = last_.ticks + std::llround(since(last_.cupti_ns, time) * ticks_per_ns);
    std::memcpy(field, &time, sizeof time);
  }
}

}  // namespace sim
