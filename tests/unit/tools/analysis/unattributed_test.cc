// Tests who is charged for GPU work, against programs whose true owners are known.
#include "tools/analysis/unattributed.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "support/trace_builder.h"
#include "tools/analysis/scope_tree.h"
#include "tools/import/cut.h"

namespace gpuscope::testing {
namespace {

using analysis::UnattributedReason;

class WorkOwners : public ::testing::Test {
 protected:
  using Times = std::map<std::string, int64_t>;
  static constexpr uint32_t kMain = 50;

  void Work(int64_t time_ns, int64_t duration_ns, uint32_t thread = kMain, uint32_t device = 0) {
    format::Shape shape;
    shape.device = device;
    builder_.records.operations.push_back({{time_ns + 5, duration_ns},
                                           builder_.Launch(time_ns, time_ns + 2, thread),
                                           0,
                                           builder_.records.shapes.Intern(shape)});
  }
  // Each returns the row, which is valid until the next is added.
  format::Scope& Scope(const std::string& name, int64_t start_ns, int64_t end_ns,
                       uint32_t thread = kMain, format::Site site = {}) {
    format::Scope& scope = builder_.Scope(name, start_ns, end_ns, thread);
    site.name = builder_.records.strings.Intern(name);
    scope.site = builder_.records.sites.Intern(site);
    return scope;
  }
  format::Scope& LibraryScope(const std::string& name, int64_t start_ns, int64_t end_ns) {
    return Scope(name, start_ns, end_ns, kMain, {0, 0, builder_.records.strings.Intern("a.cc"), 1});
  }
  format::Scope& Operator(const std::string& name, int64_t start_ns, int64_t end_ns,
                          uint32_t thread) {
    return Scope(name, start_ns, end_ns, thread, {0, 0, 0, 0, pb::SITE_OPERATOR});
  }
  format::Scope& Range(const std::string& name, int64_t start_ns, int64_t end_ns) {
    format::Scope& range = Scope(name, start_ns, end_ns);
    range.kind = pb::SCOPE_RANGE;
    return range;
  }
  void NameThread(uint32_t thread, const std::string& name) {
    builder_.records.threads.push_back({thread, builder_.records.strings.Intern(name)});
  }

  // The GPU time of each name that has any, over all its paths.
  Times Measure(const model::Trace& trace) {
    analysis::ScopeTreeBuilder tree;
    tree.Add(trace);
    summary_ = tree.attribution();
    Times times;
    for (const analysis::ScopeTotal& row : tree.Finish()) {
      if (row.gpu_ns > 0) times[row.name] += row.gpu_ns;
    }
    return times;
  }
  Times Measure() { return Measure(std::exchange(builder_, {}).Build()); }
  int64_t UnattributedNs(UnattributedReason reason) const {
    return summary_.by_reason[static_cast<size_t>(reason)].ns;
  }

  TraceBuilder builder_;
  analysis::AttributionSummary summary_;
};

TEST_F(WorkOwners, RandomPushesOfThreeDomainsGetExactlyWhatWasLaunchedWhileTheyWereOpen) {
  constexpr uint32_t kAutograd = 7;
  for (uint32_t seed = 1; seed <= 100; ++seed) {
    std::mt19937 random(seed);
    NameThread(kAutograd, "pt_autograd_0");
    Work(0, 1);
    std::vector<std::pair<std::string, int64_t>> stacks[3];
    Times truth;
    int64_t outside_ns = 1;
    int64_t now_ns = 10;
    const auto pop = [&](auto& stack) {
      Scope(stack.back().first, stack.back().second, now_ns += 10);
      stack.pop_back();
    };
    for (int event = 0; event < 200; ++event) {
      auto& stack = stacks[random() % 3];
      const uint64_t choice = random() % 7;
      if (choice < 2) stack.emplace_back(absl::StrCat("range", event), now_ns += 10);
      if (choice >= 2 && choice < 5 && !stack.empty()) pop(stack);
      if (choice < 5) continue;
      const auto duration_ns = static_cast<int64_t>(1 + random() % 1000);
      Work(now_ns += 10, duration_ns, seed % 2 == 0 && choice == 6 ? kAutograd : kMain);
      size_t owners = 0;
      for (const auto& domain : stacks) {
        for (const auto& [name, start_ns] : domain) truth[name] += duration_ns;
        owners += domain.size();
      }
      if (owners == 0) outside_ns += duration_ns;
    }
    for (auto& stack : stacks) {
      while (!stack.empty()) pop(stack);
    }
    Work(now_ns + 10, 0);
    EXPECT_EQ(Measure(), truth) << "seed " << seed;
    EXPECT_EQ(UnattributedNs(UnattributedReason::kOutsideScopes), outside_ns) << "seed " << seed;
  }
}

TEST_F(WorkOwners, RandomCoroutinesAreNeverChargedForEachOtherAndTheRestIsReported) {
  for (uint32_t seed = 1; seed <= 100; ++seed) {
    std::mt19937 random(seed);
    std::map<std::string, int64_t> started_ns;  // the suspended coroutines
    Times truth;
    int64_t now_ns = 10;
    for (int turn = 0; turn < 300 || !started_ns.empty(); ++turn) {
      const std::string name =
          turn < 300 ? absl::StrCat("task", random() % (2 + seed % 3)) : started_ns.begin()->first;
      started_ns.try_emplace(name, now_ns += 10);
      const auto duration_ns = static_cast<int64_t>(1 + random() % 1000);
      Work(now_ns += 10, duration_ns);
      truth[name] += duration_ns;
      if (random() % 2 == 0) {
        LibraryScope("matmul", now_ns - 1, now_ns + 3);
        truth["matmul"] += duration_ns;
      }
      if (random() % 3 != 0) LibraryScope(name, started_ns.extract(name).mapped(), now_ns += 10);
    }
    LibraryScope("serve", 1, now_ns + 10);
    Times charged = Measure();
    EXPECT_EQ(charged["serve"], summary_.all.ns);
    EXPECT_EQ(charged["matmul"], truth["matmul"]);
    truth.erase("matmul");
    int64_t charged_ns = 0;
    for (const auto& [name, true_ns] : truth) {
      EXPECT_LE(charged[name], true_ns) << "seed " << seed;
      charged_ns += charged[name];
    }
    EXPECT_GT(charged_ns, 0);
    EXPECT_EQ(charged_ns + UnattributedNs(UnattributedReason::kEndedOutOfOrder), summary_.all.ns);
  }
}

TEST_F(WorkOwners, OneScopeThatOutlivesTheFirstStepCastsNoDoubtOnTheOthers) {
  LibraryScope("cache", 150, 1000);
  for (int64_t start_ns = 100; start_ns < 500; start_ns += 100) {
    LibraryScope("step", start_ns, start_ns + 90);
    Work(start_ns + 60, 10);
  }
  EXPECT_EQ(Measure(), (Times{{"cache", 30}, {"step", 30}}));
  EXPECT_EQ(UnattributedNs(UnattributedReason::kEndedOutOfOrder), 10);
}

TEST_F(WorkOwners, AScopeThatIsStillOpenDoesNotKeepAnEndedOneAlive) {
  Scope("ended", 10, 50);
  Scope("open", 30, 100).state = pb::SCOPE_OPEN;
  Work(40, 1);
  Work(60, 20);
  model::Trace trace = builder_.Build();
  EXPECT_EQ(Measure(trace), (Times{{"ended", 1}, {"open", 21}}));
  import::CutTrace(trace, {55, 100});
  EXPECT_EQ(Measure(trace), (Times{{"open", 20}}));
}

TEST_F(WorkOwners, BackwardGetsTheWorkOfEachDevicesThreadHoweverThatIsRecognised) {
  for (const std::string sign : {"name", "engine", "node", "timing"}) {
    Scope("step", 10, 1000);
    Scope("forward", 20, 100);
    Work(30, 1, kMain, 0);
    Work(40, 1, kMain, 1);
    Scope("backward", 200, 900);
    Range("iteration", 15, 950);
    Operator("autograd::engine::evaluate_function: OnCpuBackward0", 250, 800, kMain);
    Scope("load", 5, 2000, /*thread=*/60);
    Work(310, 5000, /*thread=*/60);
    for (const uint32_t thread : {40, 71}) {
      if (sign == "name") NameThread(thread, absl::StrCat("pt_autograd_", thread % 2));
      if (sign == "engine") Operator("autograd::engine::evaluate_function: Mm", 290, 320, thread);
      if (sign == "node") Operator("MmBackward", 290, 320, thread);
      Work(300, 100, thread, thread % 2);
      Work(850, 10, thread, thread % 2);
    }
    Times times = Measure();
    EXPECT_EQ(times["backward"], 220) << sign;
    EXPECT_EQ(times["step"], 222) << sign;
    EXPECT_EQ(times["iteration"], 222) << sign;
    EXPECT_EQ(times["load"], 5000) << sign;
    EXPECT_FALSE(times.count("autograd::engine::evaluate_function: OnCpuBackward0")) << sign;
    EXPECT_EQ(summary_.for_backward.ns, 220) << sign;
    EXPECT_EQ(summary_.Unattributed().operations, 0) << sign;
  }
}

TEST_F(WorkOwners, TwoTrainersAreToldApartByTheirDevicesOrElseNeitherIsCharged) {
  for (const uint32_t second_device : {1, 0}) {
    Scope("first", 10, 1000, /*thread=*/1);
    Work(20, 1, /*thread=*/1);
    Scope("second", 10, 1000, /*thread=*/2);
    Work(20, 1, /*thread=*/2, second_device);
    NameThread(3, "pt_autograd_0");
    Work(500, 100, /*thread=*/3);
    const bool is_clear = second_device == 1;
    EXPECT_EQ(Measure(), (Times{{"first", is_clear ? 101 : 1}, {"second", 1}}));
    EXPECT_EQ(UnattributedNs(UnattributedReason::kUnknownBackwardCaller), is_clear ? 0 : 100);
  }
}

TEST_F(WorkOwners, AThreadThatAlsoLaunchesAtOtherTimesWorksForNoScopeOrRange) {
  Scope("backward", 10, 100);
  Range("infer", 200, 300);
  for (const int64_t time_ns : {50, 150, 250}) Work(time_ns, time_ns, /*thread=*/2);
  EXPECT_EQ(Measure(), Times());
  EXPECT_EQ(UnattributedNs(UnattributedReason::kThreadWithoutScopes), 200);
  EXPECT_EQ(UnattributedNs(UnattributedReason::kRangeOfOtherThread), 250);
}

TEST_F(WorkOwners, EachOperationWithNoOwnerHasOneReason) {
  builder_.Kernel(/*correlation=*/0, 0, 1);
  Work(10, 20);
  Range("own", 100, 200);
  Work(150, 7);
  Range("handed over", 300, 400).end_thread = 9;
  Work(350, 300);
  Scope("leaked", 500, 500).state = pb::SCOPE_UNCLOSED;
  Work(600, 4000);
  EXPECT_EQ(Measure(), (Times{{"own", 7}}));
  EXPECT_EQ(UnattributedNs(UnattributedReason::kNoLaunch), 1);
  EXPECT_EQ(UnattributedNs(UnattributedReason::kOutsideScopes), 20);
  EXPECT_EQ(UnattributedNs(UnattributedReason::kRangeOfOtherThread), 300);
  EXPECT_EQ(UnattributedNs(UnattributedReason::kNeverEnded), 4000);
  EXPECT_EQ(summary_.Unattributed().ns, summary_.all.ns - 7);
}

}  // namespace
}  // namespace gpuscope::testing
