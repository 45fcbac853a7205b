// Seeded random choices that are the same with every standard library.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

#include "support/outcomes/program.h"

namespace gpuscope::testing::outcomes {

class Dice {
 public:
  Dice(uint32_t seed, uint32_t series) {
    std::seed_seq sequence{seed, series};
    engine_.seed(sequence);
  }

  // Both ends are included.
  int Between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool OneIn(int count) { return Between(1, count) == 1; }

  template <class Value>
  Value OneOf(std::initializer_list<Value> values) {
    return values.begin()[Between(0, static_cast<int>(values.size()) - 1)];
  }

  // From `low` to `high` times `base_ns`, with each order of magnitude as likely as another.
  int64_t Ns(int64_t base_ns, double low, double high) {
    const double factor = low * std::pow(high / low, Between(0, 1000) / 1000.0);
    return static_cast<int64_t>(static_cast<double>(base_ns) * factor);
  }

  // Chooses what any program may vary in: its machine, its jitter and its kind of trace.
  void Vary(Program& program) {
    program.seed = static_cast<uint32_t>(engine_());
    program.jitter = OneOf({0.0, 0.02, 0.05, 0.15});
    program.costs.launch_ns = Ns(kUs, 3, 10);
    program.costs.latency_ns = Ns(kUs, 2, 6);
    program.costs.wake_ns = Ns(kUs, 2, 5);
    program.costs.hand_over_ns = Ns(kUs, 5, 40);
    program.has_sync_records = OneIn(2);
  }

 private:
  std::mt19937 engine_;
};

}  // namespace gpuscope::testing::outcomes
