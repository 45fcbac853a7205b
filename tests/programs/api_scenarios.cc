// Each part of the public header, with no CUDA.
#include <gpuscope/gpuscope.h>
#include <unistd.h>

#include <cstdio>
#include <limits>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "programs/flushing.h"
#include "programs/scenario.h"

extern "C" void RecordFromC();
int CountEvaluationsWhenDisabled();

namespace {

enum class Phase { kWarm = 3 };

void NamedByCaller(const char* name) { GPUSCOPE(name); }

}  // namespace

SCENARIO(nested) {
  GPUSCOPE("outer");
  for (int i = 0; i < 3; ++i) {
    // clang-format off
    GPUSCOPE("first"); GPUSCOPE("second");
    // clang-format on
  }
  std::printf("line %d\n", __LINE__ + 1);
  GPUSCOPE("last");
}

SCENARIO(arguments) {
  const char* const null_text = nullptr;
  GPUSCOPE("all", "int", -5, "size", std::numeric_limits<size_t>::max(), "real", 0.25, "flag", true,
           "enum", Phase::kWarm, "literal", "abc", "string", std::string("def"), "view",
           std::string_view("ghij", 2), "null", null_text, "stream", 7, "nan",
           std::numeric_limits<float>::quiet_NaN());
}

SCENARIO(run_time_names) {
  for (const char* name : {"a", "b"}) NamedByCaller(name);
  for (int i = 0; i < 2; ++i) {
    GPUSCOPE(i == 0 ? "yes" : "not");
  }
  std::string name = "copied";
  const gpuscope::Scope scope(name, "n", 1);
  name.assign("spoilt");
}

SCENARIO(ranges) {
  gpuscope::Range handed_over("handed_over", "id", 9);
  gpuscope::Range first("first");
  gpuscope::Range second("second");
  first.End();
  first.End();
  second = gpuscope::Range("third");
  std::thread([range = std::move(handed_over)]() mutable { range.End(); }).join();
}

SCENARIO(marks_and_counters) {
  GPUSCOPE("step");
  gpuscope::Mark("evicted", "block", 12);
  gpuscope::Counter("queue_depth", 3);
  gpuscope::Counter("queue_depth", 4.5);
  gpuscope::Counter("queue_depth", std::numeric_limits<double>::infinity());
  char pool[3] = {};
  gpuscope::TrackAlloc("kv_cache", &pool[0], 100);
  gpuscope::TrackAlloc("kv_cache", &pool[1], 50);
  gpuscope::TrackFree("kv_cache", &pool[0]);
  gpuscope::TrackAlloc("kv_cache", &pool[2], 10);
}

// Arguments: threads, scopes on each.
SCENARIO(threads) {
  std::vector<std::thread> threads(NumberArgument(0));
  for (std::thread& thread : threads) {
    thread = std::thread([] {
      GPUSCOPE("thread");
      pthread_setname_np(pthread_self(), "named late");
      for (int64_t i = NumberArgument(1); i > 0; --i) {
        GPUSCOPE("work");
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

SCENARIO(out_of_order) {
  GPUSCOPE("all");
  auto first = std::make_unique<gpuscope::Scope>("first");
  auto second = std::make_unique<gpuscope::Scope>("second");
  first.reset();
  second.reset();
  GPUSCOPE("after");
}

SCENARIO(windows) {
  GPUSCOPE("main");
  gpuscope::Mark("before");
  gpuscope::Start();
  gpuscope::Start();
  gpuscope::Mark("in first");
  {
    GPUSCOPE("crosses");
    gpuscope::Stop();
    gpuscope::Stop();
    gpuscope::Mark("between");
    gpuscope::Start();
  }
  gpuscope::Mark("in second");
  gpuscope::Stop();
  gpuscope::Mark("after");
}

SCENARIO(flush_then_vanish) {
  GPUSCOPE("open");
  gpuscope::Mark("flushed");
  FlushUntilDone();
  _exit(0);
}

SCENARIO(vanish_without_flush) {
  gpuscope::Mark("early");
  AwaitWrites(1);
  gpuscope::Mark("later");
  AwaitWrites(2);
  _exit(0);
}

SCENARIO(c_interface) { RecordFromC(); }

SCENARIO(disabled) {
  GPUSCOPE("enabled");
  std::printf("%d\n", CountEvaluationsWhenDisabled());
}
