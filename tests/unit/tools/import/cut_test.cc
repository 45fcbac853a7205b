// Tests cutting a trace down to a time window.
#include "tools/import/cut.h"

#include <gmock/gmock.h>

#include "support/trace_builder.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

TEST(Cut, ClipsScopesAndKeepsOverlappingWorkWhole) {
  TraceBuilder builder;
  builder.Scope("early", 10, 50);
  builder.Scope("inner", 120, 150);
  builder.Scope("across", 60, 300);
  builder.Kernel(builder.Launch(11, 12), 20, 100);
  builder.Kernel(builder.Launch(21, 22), 100, 130);
  builder.Kernel(builder.Launch(121, 122), 190, 260);
  builder.Kernel(builder.Launch(160, 161), 260, 270);
  model::Trace trace = builder.Build();
  import::CutTrace(trace, {100, 200});

  EXPECT_EQ(ScopeCounts(trace), (Counts{{"across", 1}, {"across/inner", 1}}));
  const format::Scope& across = ScopeAt(trace, "across");
  EXPECT_EQ(std::pair(across.start_ns, across.end_ns()), std::pair(int64_t{100}, int64_t{200}));
  EXPECT_FALSE(trace.IsWhole(across));
  EXPECT_TRUE(trace.IsWhole(ScopeAt(trace, "across/inner")));
  EXPECT_THAT(trace.scope_parent, ElementsAre(model::kNoRow, 0));
  EXPECT_EQ(OperationCounts(trace), (Counts{{"early: k", 1}, {"across/inner: k", 1}}));
  EXPECT_EQ(trace.records.operations[1].duration_ns, 70);
  EXPECT_THAT(trace.operation_call, ElementsAre(model::kNoRow, 0));
  EXPECT_THAT(trace.call_scope, ElementsAre(1, 0));
}

TEST(Cut, OnlyADeviceThatNeverWorksIsLeftWithAnIdleContext) {
  TraceBuilder builder;
  const auto on_device = [&](uint32_t device) {
    format::Shape shape;
    shape.device = device;
    return builder.records.shapes.Intern(shape);
  };
  builder.Kernel(builder.Launch(11, 12), 20, 100);
  builder.records.operations.push_back({{500, 10}, builder.Launch(400, 401), 0, on_device(1)});
  builder.records.unfinished.push_back({{}, builder.Launch(600, 601), 0, on_device(2)});
  model::Trace trace = builder.Build();
  trace.state.set_until_ns(1000);
  for (const uint32_t device : {0, 1, 2, 3}) trace.state.add_contexts()->set_device(device);
  import::CutTrace(trace, {0, 200});

  ASSERT_THAT(trace.state.contexts(), SizeIs(2));
  EXPECT_EQ(trace.state.contexts(0).device(), 0);
  EXPECT_EQ(trace.state.contexts(1).device(), 3);
}

TEST(Cut, MemoryThatWasLiveStaysCounted) {
  TraceBuilder builder;
  const auto add = [&](int64_t time_ns, uint64_t address, pb::MemoryAction action) {
    format::MemoryEvent& event = builder.records.memory.emplace_back();
    event.time_ns = time_ns;
    event.address = event.bytes = address;
    event.action = action;
    event.kind = pb::MEMORY_DEVICE;
  };
  add(10, 1000, pb::MEMORY_ALLOCATE);
  add(20, 200, pb::MEMORY_ALLOCATE);
  add(110, 30, pb::MEMORY_ALLOCATE);
  add(120, 200, pb::MEMORY_FREE);
  add(210, 30, pb::MEMORY_FREE);
  model::Trace trace = builder.Build();
  import::CutTrace(trace, {100, 200});

  EXPECT_EQ(trace.memory.accounts[0].bytes, 1200);
  ASSERT_THAT(trace.memory.changes, SizeIs(2));
  EXPECT_EQ(trace.records.memory[trace.memory.changes[0].allocation].bytes, 30U);
  EXPECT_EQ(trace.memory.changes[1].allocation, model::kEarlierEvent);
}

}  // namespace
}  // namespace gpuscope::testing
