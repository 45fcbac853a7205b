#include "tools/analysis/serving/groups.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "absl/strings/str_cat.h"
#include "support/trace_builder.h"

namespace gpuscope::analysis {
namespace {

using Times = std::map<std::string, std::tuple<int64_t, int64_t, int64_t>>;  // own, share, shared

class Groups : public ::testing::Test {
 protected:
  format::Scope& Scope(const std::vector<std::string>& ids, int64_t start_ns, int64_t end_ns,
                       uint32_t thread = 1) {
    format::Records& records = builder_.records;
    format::Scope& scope = builder_.Scope("scope", start_ns, end_ns, thread);
    scope.first_argument = static_cast<uint32_t>(records.arguments.size());
    scope.argument_count = static_cast<uint16_t>(ids.size());
    for (const std::string& id : ids) {
      records.arguments.push_back(
          {records.strings.Intern(id), records.strings.Intern("id"), pb::ARGUMENT_TEXT});
    }
    return scope;
  }

  format::Scope& Range(const std::string& id, int64_t start_ns, int64_t end_ns, uint32_t thread) {
    format::Scope& range = Scope({id}, start_ns, end_ns, thread);
    range.kind = pb::SCOPE_RANGE;
    return range;
  }

  // It runs long after every scope has ended.
  void Work(int64_t launch_ns, int64_t duration_ns, uint32_t thread = 1) {
    builder_.Kernel(builder_.Launch(launch_ns, launch_ns, thread), 900'000, 900'000 + duration_ns);
    all_ns_ += duration_ns;
  }

  // Also checks that the totals add up.
  Times Measure(int64_t unassigned_ns = 0) {
    GroupingBuilder groups("id");
    groups.Add(builder_.Build());
    const Grouping grouping = groups.Finish().value();
    Times times;
    int64_t own_ns = 0;
    int64_t shares_ns = 0;
    for (const Group& group : grouping.groups) {
      times[group.value] = {group.own_ns, group.share_ns, group.shared_ns};
      own_ns += group.own_ns;
      shares_ns += group.share_ns;
    }
    EXPECT_EQ(own_ns, grouping.own_ns);
    EXPECT_EQ(shares_ns, grouping.shared_ns);
    EXPECT_EQ(grouping.unassigned_ns, unassigned_ns);
    EXPECT_EQ(own_ns + shares_ns + unassigned_ns, all_ns_);
    return times;
  }

  testing::TraceBuilder builder_;
  int64_t all_ns_ = 0;
};

TEST_F(Groups, TheInnermostScopeWithTheArgumentDecides) {
  Range("c", 0, 100, 1);
  Scope({"a", "b", "a"}, 10, 50);
  Scope({"a"}, 20, 30);
  Scope({}, 22, 28);
  Work(25, 7);
  Work(40, 100);
  Work(60, 3);
  Work(200, 11);
  EXPECT_EQ(Measure(11), (Times{{"a", {7, 50, 100}}, {"b", {0, 50, 100}}, {"c", {3, 0, 0}}}));
}

TEST_F(Groups, AScopeThatAnotherOutlivesDecidesOnlyUntilItEnds) {
  Scope({"a"}, 10, 50);
  Scope({}, 30, 80);
  Work(40, 7);
  Work(60, 100);
  EXPECT_EQ(Measure(100), (Times{{"a", {7, 0, 0}}}));
}

TEST_F(Groups, ListsAreReadAsProgramsPrintThem) {
  int64_t now_ns = 0;
  for (const char* list : {"a,b", "a, b,", "[a, b]", "('a', 'b')", R"(["b","a"])", "[]"}) {
    Scope({list}, now_ns, now_ns + 9);
    Work(now_ns + 5, 2);
    now_ns += 10;
  }
  EXPECT_EQ(Measure(2), (Times{{"a", {0, 5, 10}}, {"b", {0, 5, 10}}}));
}

TEST_F(Groups, AWorkerSharesAmongOpenRangesAndARequestsThreadKeepsItsOwn) {
  Range("a", 0, 100, 1).end_thread = 3;
  Range("a", 5, 15, 1);
  Range("b", 20, 30, 2).state = pb::SCOPE_OPEN;
  Work(10, 1, 3);
  Work(50, 20, 3);
  Work(50, 300, 2);
  Work(100, 4000, 3);
  EXPECT_EQ(Measure(), (Times{{"a", {1, 10, 20}}, {"b", {4300, 10, 20}}}));
}

TEST_F(Groups, UnevenSharesAddUpAmongManyOpenRanges) {
  for (int64_t i = 0; i < 20'000; ++i) {
    Range(absl::StrCat(i), 10 * i, 10 * i + 70'000 + i % 97, 1);
    Work(10 * i + 5, 1000 + i % 13, 2);
  }
  EXPECT_EQ(Measure().size(), 20'000);
}

TEST_F(Groups, ATraceWithoutArgumentsSaysSo) {
  Scope({}, 0, 10);
  GroupingBuilder groups("id");
  groups.Add(builder_.Build());
  EXPECT_EQ(groups.Finish().status().message(), "no scope or range has any argument");
}

}  // namespace
}  // namespace gpuscope::analysis
