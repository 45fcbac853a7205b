#include <gmock/gmock.h>

#include <csignal>
#include <map>

#include "core/base/clock.h"
#include "core/base/settings.h"
#include "runtime/flight/ring.h"

namespace gpuscope::testing {
namespace {

using base::kSecondNs;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

base::Settings Read(const std::string& rules, std::map<std::string, std::string> variables = {}) {
  variables.emplace("GPUSCOPE", " Flight\r");
  variables.emplace("GPUSCOPE_TRIGGER", rules);
  return base::ReadSettings([&](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : found->second.c_str();
  });
}

TEST(TriggerRules, TakeWhatPeopleType) {
  for (const char* text :
       {"Decode step>50ms,f<int>>3x,hang>30s,signal=USR2",
        " Decode step > 50 MS ; f<int> > 3 × ; HANG > 0.5m ; Signal = sigusr2 ;\r\n",
        "\"Decode step>=0.05s, f<int>>3X, hang>30s, signal=12\"",
        "\"Decode step>50ms\",\"f<int>>3x\",\"hang>30s\",\"signal:usr2\"",
        "'Decode step'>50000µs\nf<int>>3.0x\nhang>30s\nsignal='USR2'"}) {
    SCOPED_TRACE(text);
    const base::Settings settings = Read(text);
    EXPECT_THAT(settings.problems, IsEmpty());
    const base::TriggerRules& rules = settings.triggers;
    ASSERT_THAT(rules.scopes, SizeIs(2));
    EXPECT_EQ(rules.scopes[0].scope, "Decode step");
    EXPECT_EQ(rules.scopes[0].budget_ns, 50'000'000);
    EXPECT_EQ(rules.scopes[1].scope, "f<int>");
    EXPECT_EQ(rules.scopes[1].median_multiple, 3);
    EXPECT_EQ(rules.hang_ns, 30 * kSecondNs);
    EXPECT_EQ(rules.signal, SIGUSR2);
  }
  EXPECT_EQ(Read("signal=SIGRTMIN+2").triggers.signal, SIGRTMIN + 2);
  EXPECT_EQ(Read("signal=rtmax - 1").triggers.signal, SIGRTMAX - 1);
  EXPECT_THAT(Read("'hang'>1ms").triggers.scopes, SizeIs(1));
}

TEST(TriggerRules, ABadOneIsExplainedAndTheOthersHold) {
  const std::map<std::string, std::string> causes = {{"decode", "needs quotes"},
                                                     {">5ms", "SCOPE>50ms"},
                                                     {"decode>50", "with a unit"},
                                                     {"decode>-1s", "with a unit"},
                                                     {"decode>0.5x", "over 1"},
                                                     {"decode>nanx", "over 1"},
                                                     {"a>5ms b>3x", "commas"},
                                                     {"signal=USR2 hang>9s", "commas"},
                                                     {"a>5ms signal=USR2", "a limit is"},
                                                     {"hang>3x", "1s or more"},
                                                     {"signal=KILL", "USR1"},
                                                     {"signal=11", "USR1"},
                                                     {"signal=RTMIN+99", "USR1"},
                                                     {"signal=", "USR1"}};
  for (const auto& [rule, cause] : causes) {
    const base::Settings settings = Read(rule + ",good>1s");
    EXPECT_THAT(settings.problems, ElementsAre(HasSubstr(cause))) << rule;
    EXPECT_THAT(settings.triggers.scopes, SizeIs(1)) << rule;
    EXPECT_EQ(settings.triggers.signal, 0) << rule;
  }
}

TEST(TriggerRules, SettingsThatDoNotApplySaySo) {
  EXPECT_THAT(Read("signal=USR2", {{"GPUSCOPE", "1"}}).problems,
              ElementsAre(HasSubstr("needs GPUSCOPE=flight")));
  EXPECT_THAT(Read("", {{"GPUSCOPE_WINDOW", "10"}}).problems, ElementsAre(HasSubstr("a unit")));
  const base::Settings timed = Read("", {{"GPUSCOPE_DURATION", "1s"}});
  EXPECT_THAT(timed.problems, ElementsAre(HasSubstr("always records")));
  EXPECT_EQ(timed.duration_ns, 0);
}

format::Records MemoryEvent(pb::MemoryAction action, uint64_t address, int64_t time_ns) {
  format::Records records;
  format::MemoryEvent& event = records.memory.emplace_back();
  event.time_ns = time_ns;
  event.action = static_cast<uint8_t>(action);
  event.kind = pb::MEMORY_DEVICE;
  event.address = event.bytes = address;
  return records;
}

TEST(EarlierAllocations, AFreeThatArrivesFirstStillCancelsItsAllocation) {
  runtime::EarlierAllocations earlier(8 << 10);
  earlier.Add(MemoryEvent(pb::MEMORY_ALLOCATE, 7, 1), format::kMaxTimeNs, 0);
  for (int64_t ns = 10; ns < 50'000; ns += 10) {
    earlier.Add(MemoryEvent(pb::MEMORY_FREE, ns, ns + 1), format::kMaxTimeNs, ns);
    earlier.Add(MemoryEvent(pb::MEMORY_ALLOCATE, ns, ns), format::kMaxTimeNs, ns);
  }
  EXPECT_THAT(earlier.Finish().memory,
              ElementsAre(::testing::Field(&format::MemoryEvent::address, 7)));
  EXPECT_EQ(earlier.forgotten(), 0U);
}

TEST(EarlierAllocations, PastTheBudgetTheLargestStayAndTheRestAreCounted) {
  runtime::EarlierAllocations earlier(8 << 10);
  for (int64_t ns = 1; ns <= 5000; ++ns) {
    earlier.Add(MemoryEvent(pb::MEMORY_ALLOCATE, 5001 - ns, ns), format::kMaxTimeNs, ns);
  }
  const format::Records& kept = earlier.Finish();
  EXPECT_LE(kept.MemoryBytes(), 8U << 10);
  EXPECT_EQ(kept.memory.size() + earlier.forgotten(), 5000U);
  EXPECT_EQ(kept.memory.at(0).bytes, 5000U);
}

TEST(Ring, WithWhatAStalledSnapshotHoldsItStaysInBudgetAndKeepsTheNewest) {
  runtime::Budget budget(8 << 20, /*flight=*/true);
  budget.ring_bytes = 192 << 10;
  runtime::Ring ring(budget);
  const auto bytes_of = [](const runtime::Segments& segments) {
    size_t bytes = 0;
    for (const auto& segment : segments) bytes += segment->MemoryBytes();
    return bytes;
  };
  runtime::Segments held;
  for (int64_t ns = 1; ns <= 4000; ++ns) {
    format::Records batch = MemoryEvent(pb::MEMORY_ALLOCATE, 1, ns);
    ring.Add(batch, {}, ns, {ns, ns, false});
    if (ns == 2000) held = ring.segments();
  }
  EXPECT_GT(bytes_of(held), budget.ring_bytes / 2);
  EXPECT_LE(bytes_of(held) + bytes_of(ring.segments()), budget.ring_bytes);
  ASSERT_GT(ring.segments().size(), 10U);
  EXPECT_EQ(ring.segments().back()->latest_ns, 4000);
  EXPECT_EQ(ring.complete_from_ns(), ring.segments().front()->latest_ns);
}

}  // namespace
}  // namespace gpuscope::testing
