// Tests that graph nodes keep their scopes through updates, and within a budget.
#include "core/events/graph_scopes.h"

#include <gmock/gmock.h>

#include <deque>
#include <optional>
#include <random>

namespace gpuscope::testing {
namespace {

class CapturedGraphs {
 public:
  explicit CapturedGraphs(size_t budget_bytes) : scopes_(budget_bytes, losses_) {}

  // A graph of one node, under a scope whose argument is `value`.
  uint32_t Capture(uint64_t value) {
    const events::ArgumentHeader header{value, 1, GPUSCOPE_ARG_UINT};
    const std::string bytes =
        std::string(reinterpret_cast<const char*>(&header), sizeof header) + "n";
    Send(events::EventKind::kGraphNodeCreated, ++last_graph_, 0, {{"layer", bytes}});
    return last_graph_;
  }
  uint32_t Instantiate(uint32_t source) {
    Send(events::EventKind::kGraphNodeCloned, ++last_graph_, source);
    Send(events::EventKind::kGraphNodeDestroyed, source, 0);
    return last_graph_;
  }
  void Update(uint32_t executable, uint32_t source, uint64_t correlation) {
    events::EventHeader event;
    event.id = executable;
    event.value = source;
    scopes_.NoteUpdate(event, correlation);
    Send(events::EventKind::kGraphNodeDestroyed, source, 0);
  }
  std::optional<uint64_t> ValueAt(uint32_t executable, uint64_t correlation) {
    batch_.Clear();
    format::Shape shape;
    scopes_.Describe(uint64_t{executable} << 32, correlation, batch_, shape);
    if (shape.capture_arguments == 0) return std::nullopt;
    return batch_.records.captured_arguments[shape.capture_arguments].value;
  }

 private:
  void Send(events::EventKind kind, uint64_t graph, uint64_t original,
            const std::vector<events::ScopeView>& open = {}) {
    events::EventHeader event;
    event.kind = kind;
    event.id = graph << 32;
    event.value = original << 32;
    scopes_.Enqueue(event, open);
    scopes_.ApplyBefore(UINT64_MAX);
  }

  base::LossCounters losses_;
  events::GraphScopes scopes_;
  events::Batch batch_{events::TraceClock(events::ClockReading{})};
  uint32_t last_graph_ = 0;
};

// Returns how many of 2,000 replays had an argument. Their records come 20 launches late.
int ExpectNoWrongArgument(uint32_t seed, size_t budget_bytes) {
  struct Replay {
    uint32_t executable;
    uint64_t correlation;
    uint64_t value;
  };
  std::mt19937 random(seed);
  CapturedGraphs graphs(budget_bytes);
  std::vector<Replay> current;
  current.reserve(4);
  for (uint64_t value = 0; value < 4; ++value) {
    current.push_back({graphs.Instantiate(graphs.Capture(value)), 0, value});
  }
  std::deque<Replay> late;
  int known = 0;
  for (uint64_t correlation = 2; correlation <= uint64_t{2} * 2020; correlation += 2) {
    Replay& graph = current[random() % current.size()];
    if (random() % 2 == 0) {
      graph.value = random();
      graphs.Update(graph.executable, graphs.Capture(graph.value), correlation - 1);
    }
    late.push_back({graph.executable, correlation, graph.value});
    if (late.size() <= 20) continue;
    const Replay replay = late.front();
    late.pop_front();
    const std::optional<uint64_t> value = graphs.ValueAt(replay.executable, replay.correlation);
    EXPECT_EQ(value.value_or(replay.value), replay.value) << "seed " << seed;
    known += value ? 1 : 0;
  }
  return known;
}

TEST(GraphScopes, ALateRecordGetsTheArgumentsThatItsGraphHadAtTheLaunch) {
  for (uint32_t seed = 1; seed <= 5; ++seed) EXPECT_EQ(ExpectNoWrongArgument(seed, 64 << 10), 2000);
}

TEST(GraphScopes, ASmallBudgetLosesArgumentsAndNeverGivesWrongOnes) {
  for (uint32_t seed = 1; seed <= 5; ++seed) {
    EXPECT_THAT(ExpectNoWrongArgument(seed, 4 << 10),
                ::testing::AllOf(::testing::Gt(0), ::testing::Lt(2000)));
  }
}

}  // namespace
}  // namespace gpuscope::testing
