// Which API calls CUPTI intercepts, and which of those get a record.
#pragma once

#include <cupti_activity.h>

#include <atomic>
#include <cstdint>
#include <mutex>

namespace sim {

// Ids from here on, which no header knows, share the last slot.
inline constexpr uint32_t kCallbackSlots = 2048;
inline uint32_t SlotOf(uint32_t id) { return id < kCallbackSlots ? id : kCallbackSlots - 1; }

// Each call has one count of references, which callbacks, activity kinds and the switches for
// single ids share. At zero the call is not intercepted, whoever still wants it. Thread-safe.
class CallSwitches {
 public:
  void SetKind(CUpti_ActivityKind kind, bool was_on, bool on);
  void SetRecord(CUpti_CallbackDomain domain, uint32_t id, bool on);
  // For a callback that has just been switched. Other domains than the two APIs are ignored.
  void CountCallback(CUpti_CallbackDomain domain, uint32_t id, bool on);

  bool Intercepts(CUpti_CallbackDomain domain, uint32_t id) const;
  bool Records(CUpti_CallbackDomain domain, uint32_t id) const;
  // Whether kernel launches get records, through both APIs.
  bool RecordsLaunches() const;
  // How often the DRIVER kind has been disabled.
  uint64_t driver_pauses() const { return driver_pauses_; }

 private:
  struct Slot {
    std::atomic<int> references{0};
    std::atomic<bool> recorded{false};

    void Count(bool up) { references = up ? references + 1 : references - (references > 0); }
    void SetRecord(bool on);
  };

  std::mutex mutex_;               // For changes.
  Slot slots_[2][kCallbackSlots];  // The runtime's, then the driver's.
  std::atomic<uint64_t> driver_pauses_{0};
};

}  // namespace sim
