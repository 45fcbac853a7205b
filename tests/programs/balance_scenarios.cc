// Programs that overload the library, and print how much they produced in each capture.
#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "programs/cuda_work.h"
#include "programs/faulty_system.h"
#include "programs/flushing.h"
#include "programs/scenario.h"

namespace {

// Produces exactly `count` events of mixed kinds, and ends all that it begins.
void Produce(uint32_t seed, uint64_t count) {
  std::mt19937 random(seed);
  const std::string long_text(6000, 'x');
  while (count > 0) {
    const uint64_t run = std::min<uint64_t>(count, 1 + random() % 300);
    count -= run;
    switch (random() % 8) {
      case 0:
        for (uint64_t i = 0; i < run; ++i) nvtxRangePushA("push");
        for (uint64_t i = 0; i < run; ++i) nvtxRangePop();
        break;
      case 1: {
        std::vector<gpuscope::Range> ranges;
        ranges.reserve(run);
        for (uint64_t i = 0; i < run; ++i) ranges.emplace_back("range", "id", i);
        break;
      }
      case 2:
        gpuscope::Mark("long", "text", long_text);
        for (uint64_t i = 1; i < run; ++i) gpuscope::Counter("counter", 1);
        break;
      default:
        for (uint64_t i = 0; i < run; ++i) GPUSCOPE("scope");
    }
  }
}

// Returns how many events its threads produced.
uint64_t ProduceOnThreads(std::mt19937& random, uint64_t max_each) {
  nvtxRangePop();  // NVTX's start-up looks like a race to a sanitizer, so it gets one thread
  std::vector<std::thread> threads(1 + random() % 4);
  uint64_t total = 0;
  for (std::thread& thread : threads) {
    const uint64_t count = 1 + random() % max_each;
    thread = std::thread(Produce, static_cast<uint32_t>(random()), count);
    total += count;
  }
  for (std::thread& thread : threads) thread.join();
  return total;
}

}  // namespace

// Arguments: a seed, and the most events for a thread in a capture. For each capture it prints the
// fewest and the most events that can be in it. They differ only with an odd seed, when a thread
// makes marks without regard to the captures.
SCENARIO(random_captures) {
  std::mt19937 random(static_cast<uint32_t>(NumberArgument(0)));
  const auto max_each = static_cast<uint64_t>(NumberArgument(1));
  std::atomic<uint64_t> marks_begun{0};
  std::atomic<uint64_t> marks_done{0};
  std::atomic<bool> marking{NumberArgument(0) % 2 == 1};
  std::thread marker;
  for (int capture = 0; capture < 6; ++capture) {
    SetDisk(random() % 2 == 0 ? Disk::kStalled : Disk::kSound);
    const uint64_t done_before_start = marks_done;
    gpuscope::Start();  // with GPUSCOPE=1, the first is already running
    const uint64_t begun_after_start = marks_begun;
    if (capture == 0) {
      marker = std::thread([&] {
        for (; marking; ++marks_done) {
          if (++marks_begun % 100 == 0) SleepMs(1);
          gpuscope::Mark("free-running");
        }
      });
    }
    const uint64_t produced = ProduceOnThreads(random, random() % 4 == 0 ? 100 : max_each);
    const uint64_t done_before_stop = marks_done;
    gpuscope::Stop();
    std::printf("%lu %lu\n",
                produced + std::max(done_before_stop, begun_after_start) - begun_after_start,
                produced + marks_begun - done_before_start);
    if (random() % 3 == 0) ProduceOnThreads(random, max_each);  // in no capture
    if (random() % 3 == 0) SleepMs(30);
  }
  marking = false;
  marker.join();
  SetDisk(Disk::kSound);
  FlushUntilDone();
}

// Arguments: a seed, the most events for a thread, and "snapshot" or "crash". Prints as above.
SCENARIO(random_flight) {
  std::mt19937 random(static_cast<uint32_t>(NumberArgument(0)));
  uint64_t produced = 0;
  for (int burst = 0; burst < 3; ++burst) {
    produced += ProduceOnThreads(random, static_cast<uint64_t>(NumberArgument(1)));
  }
  std::printf("%lu %lu\n", produced, produced);
  std::fflush(stdout);
  if (Argument(2) == "crash") std::raise(SIGKILL);
  gpuscope::Snapshot("end");
  FlushUntilDone();
}

// Five captures of the same work, back to back. The library keeps up with only the first.
SCENARIO(equal_gpu_captures) {
  Check(cudaFree(nullptr));
  for (int capture = 0; capture < 5; ++capture) {
    gpuscope::Start();
    for (int burst = 0; burst < 10; ++burst) {
      for (int i = 0; i < 500; ++i) Spin(100);
      Check(cudaDeviceSynchronize());
      if (capture == 0) FlushUntilDone();
    }
    gpuscope::Stop();
    if (capture == 0) FlushUntilDone();
    SetDisk(Disk::kStalled);
  }
  SetDisk(Disk::kSound);
  FlushUntilDone();
}

// Argument: how many requests are in flight at once.
SCENARIO(requests_in_flight) {
  std::vector<gpuscope::Range> requests;
  for (int64_t i = 0; i < NumberArgument(0); ++i) {
    requests.emplace_back("request", "id", "123e4567-e89b-12d3-a456-4266141" + std::to_string(i),
                          "model", "llama-70b");
    if (i % 10'000 == 0) FlushUntilDone();
  }
  FlushUntilDone();
}

// Three captures: one in which ranges are evicted, one in which they end, and one after that.
SCENARIO(ranges_outlive_their_capture) {
  std::vector<gpuscope::Range> ranges;
  for (int capture = 0; capture < 3; ++capture) {
    gpuscope::Start();
    for (int i = 0; i < 3000 && capture == 0; ++i) ranges.emplace_back("request");
    if (capture == 1) ranges.clear();
    gpuscope::Mark("mark");
    for (int pass = 0; pass < 3; ++pass) FlushUntilDone();
    gpuscope::Stop();
    FlushUntilDone();
  }
}

// Argument: how many ranges end while the flusher is stalled and no block is free.
SCENARIO(ends_find_no_room) {
  std::vector<gpuscope::Range> ranges;
  gpuscope::Mark("on disk");
  FlushUntilDone();
  SetDisk(Disk::kStalled);
  AwaitDiskFault();
  for (int64_t i = NumberArgument(0); i > 0; --i) ranges.emplace_back("range");
  for (int i = 0; i < 1'000'000; ++i) GPUSCOPE("flood");
  // Each thread keeps a block of the reserve.
  for (gpuscope::Range& range : ranges) std::thread([&] { range.End(); }).join();
  SetDisk(Disk::kSound);
  FlushUntilDone();
}

// Sixteen workers never pop. The main thread has no leak, and one slow step.
SCENARIO(leak_on_other_threads) {
  static std::atomic<int> leaking{16};
  for (int worker = 0; worker < 16; ++worker) {
    std::thread([] {
      for (int i = 0; i < 1000; ++i) nvtxRangePushA("handle_request");
      for (--leaking;;) SleepMs(1000);
    }).detach();
    FlushUntilDone();
  }
  while (leaking > 0) SleepMs(1);
  FlushUntilDone();
  for (int i = 0; i < 100; ++i) {
    GPUSCOPE("decode", "batch", i);
    if (i == 99) SleepMs(300);
  }
  FlushUntilDone();
}

// Argument: "folder" or "emptied". 2,000 scopes come before that, and 3,000 after.
SCENARIO(output_is_deleted) {
  for (int i = 0; i < 2000; ++i) GPUSCOPE("before");
  FlushUntilDone();
  const std::filesystem::path folder = std::getenv("GPUSCOPE_OUTPUT");
  if (Argument(0) == "folder") {
    std::filesystem::remove_all(folder);
  } else {
    std::filesystem::resize_file(*std::filesystem::directory_iterator(folder), 0);
  }
  for (int i = 0; i < 3000; ++i) GPUSCOPE("after");
}
