// API calls and kernels as CUPTI's records, to be played to the library again and again.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "bench/feeder.h"

namespace bench {

class Tape {
 public:
  // Reads what tapes.py writes. Throws std::runtime_error if it cannot.
  explicit Tape(const std::string& path);

  size_t size() const { return records_.size(); }

  // Feeds the next record. Each turn of the tape follows the last in time, with new correlation
  // ids. After the first, times get some noise: exact repeats would cost nothing to compress.
  void Play(feeder::WhenRefused when_refused);

  uint64_t kernels_played() const { return kernels_; }
  uint64_t kernel_sum_ns() const { return kernel_sum_ns_; }

 private:
  std::set<std::string> kernel_names_;  // CUPTI, too, gives one address for one name
  std::vector<std::variant<CUpti_ActivityAPI, CUpti_ActivityKernel10>> records_;
  uint64_t span_ns_ = 0;
  uint32_t span_ids_ = 0;

  // The tape runs faster than the clock, so it is set in the past.
  const uint64_t origin_ns_ = feeder::NowNs() - uint64_t{100'000} * 1'000'000'000;
  size_t position_ = 0;
  uint32_t turn_ = 0;
  std::minstd_rand noise_{1};
  uint64_t kernels_ = 0;
  uint64_t kernel_sum_ns_ = 0;
};

}  // namespace bench
