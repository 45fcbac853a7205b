// The time at which something on a stream ends.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace sim {

// The time is known at once, unless the work is held behind a host function. Copies share it.
class Completion {
 public:
  Completion() = default;
  explicit Completion(uint64_t machine_ns) : at_ns_(machine_ns) {}
  static Completion Held();

  // Gives a held one its time, and wakes those who wait for it.
  void Resolve(uint64_t machine_ns) const;

  bool IsHeld() const;
  // kNeverNs while it is held.
  uint64_t AtNs() const;
  // Returns once the time has come. Call it with no lock held.
  void Wait() const;

 private:
  uint64_t at_ns_ = 0;
  std::shared_ptr<std::atomic<uint64_t>> late_at_ns_;
};

}  // namespace sim
