// Tests which edges are stated for a graph, and that a doubtful graph gets none.
#include "core/events/graph_topology.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "core/format/graph_edges.h"

namespace gpuscope::testing {
namespace {

class Topology : public ::testing::Test {
 protected:
  using Kind = events::EventKind;
  using Pairs = std::vector<std::pair<uint32_t, uint32_t>>;
  static constexpr size_t kBudgetBytes = 16 << 10;

  // In `nodes`, k is a kernel, e an empty node and g a child graph.
  uint32_t Build(absl::string_view nodes, const Pairs& edges) {
    const uint32_t graph = ++last_graph_;
    for (uint32_t i = 0; i < nodes.size(); ++i) {
      const auto work = static_cast<events::NodeWork>(absl::string_view("keg").find(nodes[i]));
      topology_.Apply({format::NodeAt(graph, i), 0, dropped_, Kind::kGraphNodeCreated, work});
    }
    for (const auto& [earlier, node] : edges)
      Send(Kind::kGraphEdgeCreated, graph, node, graph, earlier);
    return graph;
  }
  uint32_t Instantiate(uint32_t source) {
    Send(Kind::kGraphNodeCloned, ++last_graph_, 0, source, 0);
    return last_graph_;
  }
  void Send(Kind kind, uint32_t graph, uint32_t node, uint32_t other_graph, uint32_t other) {
    topology_.Apply(
        {format::NodeAt(graph, node), format::NodeAt(other_graph, other), dropped_, kind, {}});
  }
  std::string EdgesOf(uint32_t graph) {
    batch_.Clear();
    for (const uint32_t node : {0, 1}) topology_.Restate(format::NodeAt(graph, node), batch_);
    std::string text;
    for (const format::GraphEdge& edge : batch_.records.graph_edges) {
      absl::StrAppend(&text, edge.predecessor - format::NodeAt(graph, 0), ">",
                      edge.node - format::NodeAt(graph, 0), " ");
    }
    return text;
  }
  uint32_t BuildFork() { return Build("kkk", {{0, 1}, {0, 2}}); }

  events::GraphTopology topology_{kBudgetBytes};
  events::Batch batch_{events::TraceClock(events::ClockReading())};
  uint32_t last_graph_ = 0;
  uint32_t dropped_ = 0;
};

TEST_F(Topology, OnlyAChainNeedsNoEdges) {
  EXPECT_EQ(EdgesOf(Instantiate(Build("kkk", {{0, 1}, {1, 2}}))), "");
  EXPECT_EQ(EdgesOf(Instantiate(Build("kkk", {{1, 2}, {0, 1}}))), "");
  EXPECT_EQ(EdgesOf(Instantiate(Build("kkk", {{0, 1}}))), "0>1 ");
  EXPECT_EQ(EdgesOf(Instantiate(Build("kkk", {{0, 2}, {1, 2}}))), "0>2 1>2 ");
  EXPECT_EQ(EdgesOf(Instantiate(Instantiate(BuildFork()))), "0>1 0>2 ");
}

TEST_F(Topology, EdgesPassThroughNodesThatHaveNoOperation) {
  EXPECT_EQ(EdgesOf(Instantiate(Build("kkeekk", {{0, 2}, {1, 2}, {2, 3}, {3, 4}, {3, 5}}))),
            "0>4 1>4 0>5 1>5 ");
  EXPECT_EQ(EdgesOf(Instantiate(Build("kek", {{0, 1}, {0, 2}}))), "");
}

TEST_F(Topology, AGraphThatIsNotKnownWholeHasNone) {
  EXPECT_EQ(EdgesOf(Instantiate(Build("kkg", {{0, 1}, {0, 2}}))), "") << "it has a child";
  EXPECT_EQ(EdgesOf(Instantiate(Build("kkk", {{0, 1}, {2, 0}}))), "") << "the ends vary";
  uint32_t source = BuildFork();
  ++dropped_;
  EXPECT_EQ(EdgesOf(Instantiate(source)), "") << "an edge may have been dropped";
  source = BuildFork();
  const uint32_t before = Instantiate(source);
  Send(Kind::kGraphEdgeDestroyed, source, 2, source, 0);
  EXPECT_EQ(EdgesOf(Instantiate(source)), "") << "an edge was removed";
  EXPECT_EQ(EdgesOf(before), "0>1 0>2 ");
  Send(Kind::kGraphNodeCloned, before, 1, source, 2);
  EXPECT_EQ(EdgesOf(before), "") << "the clone's nodes are in another order";
}

TEST_F(Topology, DestroyedAndHugeGraphsDoNotPushOutOneThatIsInUse) {
  const uint32_t in_use = Instantiate(BuildFork());
  for (int i = 0; i < 1000; ++i) {
    Send(Kind::kGraphNodeDestroyed, BuildFork(), 0, 0, 0);
    ASSERT_LE(topology_.MemoryBytes(), kBudgetBytes);
  }
  Pairs star;
  for (uint32_t node = 1; node < 5000; ++node) star.emplace_back(0, node);
  EXPECT_EQ(EdgesOf(Instantiate(Build(std::string(5000, 'k'), star))), "");
  EXPECT_EQ(EdgesOf(in_use), "0>1 0>2 ");
}

}  // namespace
}  // namespace gpuscope::testing
