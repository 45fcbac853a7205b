// Tests that a trace says which work waits for which: by the edges of graphs, and by events.
#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "core/format/file_reader.h"
#include "core/model/names.h"
#include "support/sandbox.h"
#include "support/views.h"
#include "tools/import/cut.h"
#include "tools/import/traces.h"

namespace gpuscope::testing {
namespace {

class GraphEdges : public ::testing::Test {
 protected:
  static std::vector<std::string> EdgesIn(const format::Records& records) {
    std::map<uint64_t, std::string> names;
    for (const format::Operation& operation : records.operations) {
      names[operation.graph_node] =
          model::PathName(records, records.shapes[operation.shape].capture_path);
    }
    std::vector<std::string> edges;
    edges.reserve(records.graph_edges.size());
    for (const format::GraphEdge& edge : records.graph_edges) {
      edges.push_back(absl::StrCat(names[edge.predecessor], ">", names[edge.node]));
    }
    return edges;
  }
  static auto Diamond() {
    return ::testing::ElementsAre("top>left", "top>right", "left>bottom", "right>bottom");
  }
  std::vector<model::Trace> Run(const Environment& settings, const char* ending = "returns") {
    for (const std::string& file : sandbox_.Files("")) std::filesystem::remove(file);
    sandbox_.Run(CudaScenario("diamond_and_chain", {ending}), OnSimulator(settings));
    return sandbox_.LoadTraces();
  }

  Sandbox sandbox_;
};

TEST_F(GraphEdges, AreInEachCaptureUnlessTheGraphIsAChain) {
  for (const char* callbacks : {"captured", "all", "reversed"}) {
    SCOPED_TRACE(callbacks);
    const auto traces = Run({{"GPUSCOPE", "manual"}, {"GPUSCOPE_SIM_GRAPH_EDGES", callbacks}});
    ASSERT_EQ(traces.size(), 2U);
    for (const model::Trace& trace : traces) EXPECT_THAT(EdgesIn(trace.records), Diamond());
  }
}

TEST_F(GraphEdges, AreInEachChunkAndEachCutThatHasTheirOperations) {
  std::vector<model::Trace> traces = Run({{"GPUSCOPE", "manual"}});
  int chunks = 0;
  const auto check = [&](format::Chunk&& chunk) {
    for (const format::Operation& operation : chunk.records.operations) {
      const uint32_t path = chunk.records.shapes[operation.shape].capture_path;
      if (model::PathName(chunk.records, path) != "top") continue;
      EXPECT_GE(chunk.records.graph_edges.size(), 4U);
      ++chunks;
    }
  };
  ASSERT_TRUE(format::ReadChunks(ReadFile(sandbox_.Files(".pb").at(0)), check).ok());
  EXPECT_EQ(chunks, 2);
  model::Trace& trace = traces.at(0);
  import::CutTrace(trace, {trace.records.operations.at(7).start_ns});
  EXPECT_THAT(EdgesIn(trace.records), Diamond());
  import::CutTrace(trace, {trace.records.operations.back().start_ns});
  EXPECT_THAT(trace.records.graph_edges, ::testing::IsEmpty());
}

TEST_F(GraphEdges, AreInSnapshotsAndCrashFilesAsAreLaunchStacks) {
  for (const char* ending : {"returns", "dies"}) {
    const auto traces = Run(
        {{"GPUSCOPE", "flight"}, {"GPUSCOPE_TRIGGER", "crash"}, {"GPUSCOPE_WINDOW", "1h"}}, ending);
    EXPECT_THAT(EdgesIn(traces.at(0).records), Diamond()) << ending;
    EXPECT_GE(traces.at(0).sampled_stacks.size(), 4U) << ending;
  }
}

TEST_F(GraphEdges, AreLeftOutIfCuptiDoesNotReportThem) {
  const auto traces = Run({{"GPUSCOPE", "manual"}, {"GPUSCOPE_SIM_GRAPH_EDGES", "none"}});
  EXPECT_EQ(traces.at(0).records.operations.size(), 14U);
  EXPECT_THAT(traces.at(0).records.graph_edges, ::testing::IsEmpty());
}

TEST(EventLinks, LeadToTheLatestRecordOnEachReleaseThatHasRecordsAndThroughJson) {
  for (const std::string release : {"12.1", "12.6", "12.8", "13.0", "13.2", "13.5"}) {
    Sandbox sandbox;
    sandbox.Trace(CudaScenario("event_across_devices"),
                  OnSimulator({{"GPUSCOPE_SIM_DEVICES", "2"}}, release));
    for (const char* suffix : {".pb", ".json"}) {
      SCOPED_TRACE(release + suffix);
      const model::Trace trace =
          std::move(import::LoadTraces(sandbox.Files(suffix).at(0)).value().at(0));
      const format::Shape& first = trace.ShapeOf(trace.records.operations.at(0));
      uint64_t record = 0;
      for (const format::Call& call : trace.records.calls) {
        if (trace.records.strings[call.name] == "cudaEventRecord") record = call.correlation;
      }
      std::vector<int> kinds;
      for (const model::Wait& wait : trace.waits) {
        if (wait.recorded_correlation == 0) continue;
        kinds.push_back(wait.sync.kind);
        EXPECT_EQ(wait.recorded_correlation, record);
        EXPECT_EQ(wait.recorded_context, first.context);
        EXPECT_EQ(wait.recorded_stream, first.stream);
      }
      EXPECT_THAT(kinds, ::testing::ElementsAre(pb::SYNC_STREAM_WAIT_EVENT, pb::SYNC_EVENT));
    }
  }
}

}  // namespace
}  // namespace gpuscope::testing
