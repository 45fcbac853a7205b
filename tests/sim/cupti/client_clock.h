// The clock that a client supplies with cuptiActivityRegisterTimestampCallback. Records then carry
// its readings, in whatever unit it counts. The log stays on the CUPTI clock.
#pragma once

#include <cupti_activity.h>

#include <atomic>
#include <cstdint>
#include <mutex>

namespace sim {

// Thread-safe.
class ClientClock {
 public:
  // A callback that is new is timed for a few milliseconds, to learn its rate.
  void Register(CUpti_TimestampCallbackFunc read);
  bool IsRegistered() const { return read_ != nullptr; }

  // From the client's clock if there is one, and otherwise from the CUPTI clock.
  uint64_t Now() const;
  // Moves the times in `record` to the client's clock, by a linear map as CUPTI does.
  void Convert(void* record) const;

 private:
  struct Reading {
    uint64_t cupti_ns = 0;
    uint64_t ticks = 0;
  };
  static Reading Read(CUpti_TimestampCallbackFunc read);

  std::atomic<CUpti_TimestampCallbackFunc> read_{nullptr};
  mutable std::mutex mutex_;  // Guards the readings.
  Reading first_;
  Reading last_;
};

}  // namespace sim
