#include "runtime/flight/hang_watch.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "core/base/clock.h"

namespace gpuscope::testing {
namespace {

using base::kSecondNs;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Plays a process to a watch with a limit of 10 s, in one batch a second.
class WatchedProcess : public ::testing::Test {
 protected:
  static constexpr uint32_t kMain = 1, kWorker = 2, kPeer = 3, kClient = 4;

  static format::Scope& AddScope(format::Records& to, uint32_t thread, absl::string_view name,
                                 int64_t start_ns) {
    format::Scope& scope = to.scopes.emplace_back();
    scope.start_ns = start_ns;
    scope.thread = thread;
    scope.site = to.sites.Intern({to.strings.Intern(name)});
    return scope;
  }
  void Open(uint32_t thread, absl::string_view name, pb::ScopeKind kind = pb::SCOPE_NESTED) {
    format::Scope& scope = AddScope(open_, thread, name, ++now_ns_);
    scope.kind = static_cast<uint8_t>(kind);
    scope.state = pb::SCOPE_OPEN;
  }
  void CloseLast() {
    const format::Scope scope = open_.scopes.back();
    AddScope(batch_, scope.thread, open_.strings[open_.sites[scope.site].name], scope.start_ns)
        .duration_ns = ++now_ns_ - scope.start_ns;
    open_.scopes.pop_back();
  }
  void Brief(uint32_t thread, absl::string_view name) {
    Open(thread, name);
    CloseLast();
  }
  void Block(uint32_t thread) { open_.open_calls.push_back({{++now_ns_, 0}, 0, thread}); }

  void Call(uint32_t thread, absl::string_view name) {
    held_.calls.push_back({{++now_ns_, 0}, ++correlation_, thread, 0});
    held_names_.emplace_back(name);
    held_since_ns_ = std::min(held_since_ns_, now_ns_);
  }
  format::Operation Queue(uint32_t thread) {
    Call(thread, "cudaLaunchKernel");
    format::Operation operation;
    operation.correlation = correlation_;
    operation.shape = thread;  // each thread has a stream
    return operation;
  }
  void Complete(format::Operation operation, int64_t duration_ns = 1) {
    operation.start_ns = ++now_ns_ - duration_ns;
    operation.duration_ns = duration_ns;
    held_.operations.push_back(operation);
  }
  void Decode(uint32_t thread) {
    Open(thread, "decode");
    Complete(Queue(thread));
    CloseLast();
  }

  // Calls `each_second` before each batch.
  void Pass(
      int seconds, const std::function<void()>& each_second = [] {}) {
    for (int i = 0; i < seconds; ++i) {
      const bool forced = std::exchange(forcing_, false);
      each_second();
      if (forced) held_.unfinished = std::exchange(running_, {});
      if (forced || (running_.empty() && !never_idle_)) Deliver();
      now_ns_ += kSecondNs;
      auto hang = watch_.Check(batch_, open_, {now_ns_, 0, false}, {true, held_since_ns_}, true);
      if (hang) hangs_.push_back(*std::move(hang));
      batch_ = {};
    }
  }
  void ExpectOneHang(uint32_t thread, const std::string& scope, int64_t since_ns) {
    ASSERT_THAT(hangs_, SizeIs(1));
    EXPECT_EQ(hangs_[0].snapshot.thread(), thread);
    EXPECT_EQ(hangs_[0].snapshot.scope(), scope);
    EXPECT_LT(std::abs(hangs_[0].since_ns - since_ns), kSecondNs * 11 / 10);
    EXPECT_GE(hangs_[0].snapshot.time_ns() - since_ns, 9 * kSecondNs);
    EXPECT_LT(hangs_[0].snapshot.time_ns() - since_ns, 13 * kSecondNs);
  }

  int64_t now_ns_ = 100 * kSecondNs;
  bool never_idle_ = false;  // CUPTI then delivers only when forced
  std::vector<format::Operation> running_;
  std::vector<runtime::HangWatch::Hang> hangs_;

 private:
  void Deliver() {
    for (size_t i = 0; i < held_.calls.size(); ++i) {
      held_.calls[i].name = batch_.strings.Intern(held_names_[i]);
    }
    for (auto* operations : {&held_.operations, &held_.unfinished}) {
      for (format::Operation& operation : *operations) {
        format::Shape shape;
        shape.stream = operation.shape;
        operation.shape = batch_.shapes.Intern(shape);
      }
    }
    batch_.calls = std::exchange(held_.calls, {});
    batch_.operations = std::exchange(held_.operations, {});
    batch_.unfinished = std::exchange(held_.unfinished, {});
    held_names_.clear();
    held_since_ns_ = format::kMaxTimeNs;
  }

  format::Records batch_, open_, held_;
  std::vector<std::string> held_names_;
  int64_t held_since_ns_ = format::kMaxTimeNs;
  uint64_t correlation_ = 0;
  bool forcing_ = false;
  runtime::HangWatch watch_{10 * kSecondNs, [this] { return forcing_ = true; }};
};

TEST_F(WatchedProcess, WhateverWaitsForAWorkerThatStepsIsHealthy) {
  Open(kMain, "serve");
  Pass(3, [&] { Decode(kMain); });  // warm-up
  Open(kClient, "request", pb::SCOPE_RANGE);
  Open(kClient, "decode");
  Open(kWorker, "loop");
  Pass(60, [&] { Decode(kWorker); });
  EXPECT_THAT(hangs_, IsEmpty());
}

TEST_F(WatchedProcess, WithNoGpuWorkAnyThreadMayBeTheWorker) {
  Open(kClient, "await_answer");
  Pass(60, [&] { Brief(kWorker, "parse"); });
  EXPECT_THAT(hangs_, IsEmpty());
  const int64_t since_ns = now_ns_;
  Pass(60);
  ExpectOneHang(kClient, "await_answer", since_ns);
}

TEST_F(WatchedProcess, ProgressThatCuptiWithholdsCounts) {
  never_idle_ = true;
  Open(kWorker, "generate");
  Pass(60, [&] { Complete(Queue(kWorker)); });
  EXPECT_THAT(hangs_, IsEmpty());
}

TEST_F(WatchedProcess, AWorkerThatWaitsForWorkIsHealthy) {
  Open(kMain, "serve");
  Decode(kMain);
  Open(kClient, "session", pb::SCOPE_RANGE);
  for (const char* name : {"idle", "wait_for_work", "WaitForRequest"}) {
    Open(kWorker, name);
    Pass(30);
    CloseLast();
    Decode(kWorker);
  }
  EXPECT_THAT(hangs_, IsEmpty());
}

TEST_F(WatchedProcess, BusyClientsAndAnIdleAcceptorDoNotHideADeadlock) {
  Open(kMain, "wait_for_request");
  Open(kClient, "request", pb::SCOPE_RANGE);
  Pass(60, [&] { Decode(kWorker); });
  const int64_t since_ns = now_ns_;
  Pass(60, [&] {
    Open(kClient, "request", pb::SCOPE_RANGE);
    Brief(kClient, "tokenize");
  });
  ExpectOneHang(kClient, "request", since_ns);
}

TEST_F(WatchedProcess, HealthyWorkersDoNotHideAStuckOne) {
  Open(kWorker, "loop");
  Pass(20, [&] {
    Decode(kWorker);
    Decode(kPeer);
  });
  const int64_t since_ns = now_ns_;
  Pass(60, [&] { Decode(kPeer); });
  ExpectOneHang(kWorker, "loop", since_ns);
}

TEST_F(WatchedProcess, ShortLivedWorkersDoNotHideAStuckOne) {
  Pass(3, [&] { Decode(kWorker); });
  Open(kWorker, "decode");
  const int64_t since_ns = now_ns_;
  uint32_t thread = 100;
  Pass(60, [&] {
    for (int i = 0; i < 100; ++i) Decode(++thread);
  });
  ExpectOneHang(kWorker, "decode", since_ns);
}

TEST_F(WatchedProcess, PollingIsNoProgress) {
  Pass(3, [&] { Decode(kWorker); });
  Open(kWorker, "await_peer");
  const int64_t since_ns = now_ns_;
  Pass(60, [&] {
    Call(kWorker, "cudaEventQuery");
    Call(kWorker, "cudaStreamSynchronize");
    Brief(kWorker, "poll_flag");
  });
  ExpectOneHang(kWorker, "await_peer", since_ns);
}

TEST_F(WatchedProcess, ABlockedCallFiresWhileOthersWork) {
  Block(kClient);
  const int64_t since_ns = now_ns_;
  Pass(60, [&] { Decode(kWorker); });
  ExpectOneHang(kClient, "", since_ns);
}

TEST_F(WatchedProcess, AnEndlessKernelFiresOnceThoughMoreIsQueuedBehindIt) {
  const int64_t since_ns = now_ns_;
  Pass(60, [&] {
    running_.push_back(Queue(kWorker));
    Decode(kPeer);
    Brief(kMain, "heartbeat");
  });
  ExpectOneHang(0, "", since_ns);
}

TEST_F(WatchedProcess, EachOfTwoHangsFiresThoughItEndsDuringTheForcedFlush) {
  for (int hang = 0; hang < 2; ++hang) {
    Pass(20, [&] { Decode(kWorker); });
    Open(kWorker, "decode");
    Pass(11);
    CloseLast();
  }
  Pass(1, [&] { Decode(kWorker); });
  ASSERT_THAT(hangs_, SizeIs(2));
  EXPECT_EQ(hangs_[1].snapshot.scope(), "decode");
}

TEST_F(WatchedProcess, AWaitForALongQueueIsAHangOnlyOnceTheQueueIsOverdue) {
  Open(kWorker, "generate");
  for (int i = 0; i < 40; ++i) running_.push_back(Queue(kWorker));
  Block(kWorker);
  Pass(40, [&] {
    if (running_.empty()) return;  // the forced flush took the records
    Complete(running_.front(), kSecondNs);
    running_.erase(running_.begin());
  });
  EXPECT_THAT(hangs_, IsEmpty());
  Pass(100);
  EXPECT_THAT(hangs_, SizeIs(1));
}

TEST_F(WatchedProcess, AKernelThatWasTooYoungAtOneFlushIsStillInTheSnapshot) {
  never_idle_ = true;
  Pass(8, [&] { Decode(kWorker); });
  running_.push_back(Queue(kWorker));
  Block(kWorker);
  const int64_t since_ns = now_ns_;
  Pass(30);
  ExpectOneHang(kWorker, "", since_ns);
  EXPECT_LT(hangs_.at(0).forced_ns, since_ns + 5 * kSecondNs);
}

// A buffer has been out since 1 s, and at 100 s a forced flush shows work launched at `launch_ns`.
bool IsHang(int64_t launch_ns) {
  runtime::HangWatch watch(30 * kSecondNs, [] { return true; });
  format::Records batch;
  EXPECT_FALSE(watch.Check(batch, {}, {100 * kSecondNs, 0, false}, {true, kSecondNs, false}, true));
  batch.calls.push_back({{launch_ns, 1}, 9});
  batch.unfinished.push_back({{}, 9});
  return watch.Check(batch, {}, {101 * kSecondNs, 0, false}, {true}, true).has_value();
}

TEST(HangWatch, AGpuThatIsNeverIdleKeepsABufferOutButIsNotHung) {
  EXPECT_TRUE(IsHang(69 * kSecondNs));
  EXPECT_FALSE(IsHang(71 * kSecondNs));
}

}  // namespace
}  // namespace gpuscope::testing
