// Judges memory_growth by outcome, on seeded servers whose faults are known.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <iostream>
#include <random>
#include <vector>

#include "support/program_builder.h"
#include "tools/analysis/memory/memory.h"

namespace gpuscope::testing {
namespace {

enum class Traffic : uint8_t { kSteady, kSwinging, kRamping, kOverloading };
enum class Keeps : uint8_t {
  kNothing,
  kLeak,
  kRareLeak,
  kFullCache,
  kOldestOutCache,
  kRandomOutCache
};

// Requests take pages as they run. The seed also picks the length, the rates, whether there are
// scopes, whether pages are tracked or from cudaMalloc, and whether the trace ends in mid-flight.
class PagedServer : ProgramBuilder {
 public:
  static constexpr int64_t kPageBytes = 64 << 10;

  PagedServer(uint32_t seed, Traffic traffic, Keeps keeps)
      : random_(seed), traffic_(traffic), keeps_(keeps), tracked_(seed % 2 == 0) {
    const bool has_scopes = seed / 2 % 2 == 0;
    const bool drains = seed / 4 % 2 == 0;
    const int steps = 600 + static_cast<int>(random_() % 1400);
    const double mean_rate = 0.1 + 0.3 * Uniform();
    const double swings = 4 + 8 * Uniform();
    cache_pages_ = static_cast<size_t>(steps * mean_rate * (0.1 + 0.55 * Uniform()));
    const uint64_t workspace = Take(100 * kPageBytes);
    for (int step = 0; step < steps || (drains && !running_.empty()); ++step) {
      const double time = static_cast<double>(step) / steps;
      double rate = step < steps ? mean_rate : 0;
      if (traffic == Traffic::kSwinging) rate *= 1 + 0.9 * std::sin(6.283 * swings * time);
      if (traffic == Traffic::kRamping) rate *= 2 * time;
      const auto body = [&] {
        if (step == steps / 8 * 5 && seed % 3 == 0) {
          Give(workspace);
          Take(100 * kPageBytes);
        }
        Step(rate, mean_rate);
      };
      has_scopes ? In("step", body) : body();
    }
  }

  // A request can take 165 steps. For about that long, a full cache looks like one that still
  // fills.
  bool CacheHasSettled() const { return steps_with_full_cache_ > 250; }

  std::vector<analysis::Finding> Findings() {
    const model::Trace trace = Finish();
    analysis::MemorySummary summary;
    return analysis::MeasureMemory(analysis::AnalysisContext(trace), summary);
  }

 private:
  struct Request {
    int tokens_left = 0;
    std::vector<uint64_t> pages;
  };

  double Uniform() { return static_cast<double>(random_()) / 0x1p32; }

  void Record(pb::MemoryAction action, uint64_t address, int64_t bytes) {
    format::MemoryEvent event;
    event.time_ns = ++now_ns;
    event.kind = static_cast<uint8_t>(tracked_ ? pb::MEMORY_TRACKED : pb::MEMORY_DEVICE);
    event.action = static_cast<uint8_t>(action);
    event.address = address;
    event.bytes = bytes;
    if (tracked_) event.allocator = records.strings.Intern("kv_cache");
    records.memory.push_back(event);
  }
  uint64_t Take(int64_t bytes = kPageBytes) {
    Record(pb::MEMORY_ALLOCATE, next_address_, bytes);
    return std::exchange(next_address_, next_address_ + bytes);
  }
  void Give(uint64_t address) { Record(pb::MEMORY_FREE, address, 0); }

  void Step(double arrivals_per_step, double mean_rate) {
    if (Uniform() < arrivals_per_step) {
      Request& request = running_.emplace_back();
      request.tokens_left = 16 + static_cast<int>(random_() % (random_() % 30 == 0 ? 150 : 48));
      request.pages.resize(random_() % 25 == 0 ? 128 : 2 + random_() % 10);
      for (uint64_t& page : request.pages) page = Take();
    }
    // An overloaded server has slots for only two thirds of its load. The rest wait with their
    // pages.
    const size_t slots =
        traffic_ == Traffic::kOverloading ? static_cast<size_t>(27 * mean_rate) : SIZE_MAX;
    for (size_t i = 0; i < std::min(slots, running_.size()); ++i) {
      Request& request = running_[i];
      if (--request.tokens_left % 16 == 8) request.pages.push_back(Take());
      if (request.tokens_left == 0) Release(request.pages);
    }
    running_.erase(std::remove_if(running_.begin(), running_.end(),
                                  [](const Request& request) { return request.tokens_left == 0; }),
                   running_.end());
    if (cache_.size() == cache_pages_) ++steps_with_full_cache_;
    RunKernel(10'000'000);
  }

  void Release(std::vector<uint64_t>& pages) {
    const bool caches = keeps_ == Keeps::kOldestOutCache || keeps_ == Keeps::kRandomOutCache ||
                        (keeps_ == Keeps::kFullCache && cache_.size() < cache_pages_);
    if (caches) cache_.push_back(pages.back());
    if (caches || keeps_ == Keeps::kLeak || (keeps_ == Keeps::kRareLeak && random_() % 4 == 0)) {
      pages.pop_back();
    }
    if (cache_.size() > cache_pages_) {
      if (keeps_ == Keeps::kRandomOutCache) std::swap(cache_[0], cache_[random_() % cache_.size()]);
      Give(cache_.front());
      cache_.pop_front();
    }
    for (const uint64_t page : pages) Give(page);
  }

  std::mt19937 random_;
  const Traffic traffic_;
  const Keeps keeps_;
  const bool tracked_;
  size_t cache_pages_ = 0;
  int steps_with_full_cache_ = 0;
  uint64_t next_address_ = 0x1000;
  std::vector<Request> running_;
  std::deque<uint64_t> cache_;
};

constexpr uint32_t kServerSeeds = 200;

uint32_t ServersReported(Traffic traffic, Keeps keeps) {
  uint32_t reported = 0;
  for (uint32_t seed = 0; seed < kServerSeeds; ++seed) {
    PagedServer server(seed, traffic, keeps);
    if (server.Findings().empty()) continue;
    ++reported;
    EXPECT_FALSE(server.CacheHasSettled()) << "seed " << seed;
  }
  std::cout << "traffic " << static_cast<int>(traffic) << ", keeps " << static_cast<int>(keeps)
            << ": growth in " << reported << " of " << kServerSeeds << " servers\n";
  return reported;
}

TEST(ServerLeaks, APageThatEachRequestLosesIsFound) {
  for (const Traffic traffic : {Traffic::kSteady, Traffic::kSwinging, Traffic::kRamping}) {
    EXPECT_GE(ServersReported(traffic, Keeps::kLeak), kServerSeeds * 95 / 100);
  }
}

TEST(ServerLeaks, APageThatAQuarterOfTheRequestsLoseIsMostlyFound) {
  EXPECT_GE(ServersReported(Traffic::kSwinging, Keeps::kRareLeak), kServerSeeds * 85 / 100);
}

TEST(ServerLeaks, NoLoadIsOne) {
  for (const Traffic traffic :
       {Traffic::kSteady, Traffic::kSwinging, Traffic::kRamping, Traffic::kOverloading}) {
    EXPECT_EQ(ServersReported(traffic, Keeps::kNothing), 0U);
  }
}

TEST(ServerLeaks, NoCacheThatEvictsIsOne) {
  for (const Keeps keeps : {Keeps::kOldestOutCache, Keeps::kRandomOutCache}) {
    EXPECT_EQ(ServersReported(Traffic::kSwinging, keeps), 0U);
    EXPECT_EQ(ServersReported(Traffic::kRamping, keeps), 0U);
  }
}

TEST(ServerLeaks, ACacheThatStopsWhenFullIsOneOnlyIfItHasJustFilled) {
  for (const Traffic traffic : {Traffic::kSwinging, Traffic::kRamping}) {
    EXPECT_LE(ServersReported(traffic, Keeps::kFullCache), kServerSeeds * 3 / 100);
  }
}

}  // namespace
}  // namespace gpuscope::testing
