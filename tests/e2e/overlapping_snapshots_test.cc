// Tests that snapshots of one process which overlap count each event once.
#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::SizeIs;

class OverlappingSnapshots : public ::testing::Test {
 protected:
  Command Record(const std::string& ending, Environment settings) {
    settings.insert({{"GPUSCOPE", "flight"}, {"GPUSCOPE_COOLDOWN", "1ms"}});
    sandbox_.Run(CudaScenario("overlapping_snapshots", {ending}), OnSimulator(settings));
    return sandbox_.Files(".gpuscope.pb");
  }

  json Json(Command command, const Command& files) {
    command.insert(command.end(), files.begin(), files.end());
    const Outcome run = sandbox_.Gpuscope(command);
    EXPECT_EQ(run.exit_status, 0) << run.err;
    return json::parse(run.out);
  }

  Sandbox sandbox_;
};

TEST_F(OverlappingSnapshots, ThoseThatOverlapWhollyAreOneTraceWithAnExplanationEach) {
  const Command files = Record("exit", {{"GPUSCOPE_WINDOW", "600s"}});
  ASSERT_THAT(files, SizeIs(3));
  for (const Command& options : {Command{"report", "--json"}, {"report", "--json", "--to", "1h"}}) {
    const json report = Json(options, files);
    ASSERT_THAT(report["processes"], SizeIs(1));
    EXPECT_EQ(report["processes"][0]["steps"]["count"], 90);
    EXPECT_EQ(report["counts"]["kernel"], 90);
    EXPECT_EQ(RowWhere(report["scopes"], "path", "serve")["count"], 1);
    EXPECT_EQ(RowWhere(report["scopes"], "path", "serve/step")["count"], 90);
    EXPECT_EQ(report["memory"][0]["allocations"],
              Json(options, {files[2]})["memory"][0]["allocations"]);
    ASSERT_THAT(report["snapshots"], SizeIs(3));
    for (size_t i = 0; i < files.size(); ++i) {
      EXPECT_EQ(report["snapshots"][i], Json(options, {files[i]})["snapshots"][0]);
    }
  }
  const json chrome = Json({"export", "-o", "-"}, files);
  EXPECT_THAT(EventsIn(chrome, "kernel"), SizeIs(90));
  EXPECT_EQ(Json({"diff", "--json"}, {".", "."})["before"]["runs"], 1);
}

// How far the snapshots overlap depends on the machine's load, so the truth is read from each
// alone.
TEST_F(OverlappingSnapshots, ThoseThatOverlapPartlyGiveTheirUnionInAnyOrder) {
  Command files = Record("exit", {{"GPUSCOPE_WINDOW", "450ms"}});
  ASSERT_THAT(files, SizeIs(3));
  std::set<int64_t> kernels_ns;
  std::set<std::string> steps;
  std::vector<std::pair<int64_t, int64_t>> windows_ns;
  for (const model::Trace& trace : sandbox_.LoadTraces()) {
    windows_ns.emplace_back(trace.state.start_ns(), trace.state.until_ns());
    for (const auto& kernel : trace.records.operations) kernels_ns.insert(kernel.duration_ns);
    for (const format::Scope& scope : trace.records.scopes) {
      if (scope.argument_count > 0) steps.insert(ArgumentsOf(trace, scope)[0]);
    }
  }
  if (windows_ns[1].first >= windows_ns[0].second || windows_ns[2].first >= windows_ns[1].second) {
    GTEST_SKIP() << "the program ran too slowly for its snapshots to overlap";
  }
  do {
    const json report = Json({"report", "--json"}, files);
    EXPECT_EQ(report["counts"]["kernel"], kernels_ns.size());
    EXPECT_EQ(RowWhere(report["scopes"], "path", "serve/step")["count"], steps.size());
    EXPECT_THAT(report["snapshots"], SizeIs(3));
  } while (std::next_permutation(files.begin(), files.end()));
}

TEST_F(OverlappingSnapshots, ACrashFileIsOneOfThem) {
  Record("die", {{"GPUSCOPE_WINDOW", "600s"}, {"GPUSCOPE_TRIGGER", "crash"}});
  const json report = sandbox_.Report();
  EXPECT_EQ(report["counts"]["kernel"], 90);
  EXPECT_EQ(RowWhere(report["scopes"], "path", "serve/step")["count"], 90);
  ASSERT_THAT(report["snapshots"], SizeIs(4));
  EXPECT_EQ(report["snapshots"][0]["crash"]["threads"][0]["scope"], "serve");
}

TEST_F(OverlappingSnapshots, ThoseOfTwoProcessesStayApart) {
  const Environment settings = OnSimulator(
      {{"GPUSCOPE", "flight"}, {"GPUSCOPE_WINDOW", "600s"}, {"GPUSCOPE_COOLDOWN", "1ms"}});
  const pid_t other = sandbox_.Start(CudaScenario("overlapping_snapshots", {"exit"}), settings);
  Record("exit", settings);
  sandbox_.Wait(other);
  const json report = sandbox_.Report();
  EXPECT_THAT(report["processes"], SizeIs(2));
  EXPECT_EQ(report["counts"]["kernel"], 180);
}

}  // namespace
}  // namespace gpuscope::testing
