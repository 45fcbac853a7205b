// Runs on real GPUs from before and after a fix: the first finding's gain against the measured one.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "support/real_traces.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

class RealPairs : public RealCaseTest {
 protected:
  // The time of the same work on both sides, and what `whatif --fix 1` predicts for it.
  struct Pair {
    double before_ns = 0;
    double after_ns = 0;
    double predicted_ns = 0;
    double low_ns = 0;
    double high_ns = 0;

    double Error() const { return std::abs(predicted_ns / after_ns - 1); }
    std::string Text() const {
      return absl::StrFormat("measured %.3f to %.3f ms, predicted %.3f (%.3f to %.3f)\n",
                             before_ns / 1e6, after_ns / 1e6, predicted_ns / 1e6, low_ns / 1e6,
                             high_ns / 1e6);
    }
  };

  void SetUp() override {
    RealTraceTest::SetUp();  // NOLINT(bugprone-parent-virtual-call): it needs both folders
    if (IsSkipped()) return;
    eager_ = Path("mlp_eager_rtx5080");
    graph_ = Path("mlp_graph_rtx5080");
    RealCaseTest::SetUp();
  }

  nlohmann::json Steps(const std::string& trace) {
    return sandbox_.Report(trace)["processes"][0]["steps"];
  }

  // The trace holds `repeats` times the work that took `before_ns`, and the whole gain lies in it.
  Pair Predict(const std::string& trace, double before_ns, double after_ns, double repeats = 1) {
    const Outcome outcome = sandbox_.Gpuscope({"whatif", trace, "--fix", "1", "--json"});
    if (outcome.exit_status != 0) throw std::runtime_error(outcome.err);
    const nlohmann::json said = nlohmann::json::parse(outcome.out);
    const auto saved_in_step_ns = [&](const char* key) {
      return said.at("before_ns").get<double>() - said.at(key).get<double>();
    };
    const double steps = said.at("gain_ns").get<double>() / saved_in_step_ns("after_ns") / repeats;
    const auto time_ns = [&](const char* key) { return before_ns - steps * saved_in_step_ns(key); };
    return {before_ns, after_ns, time_ns("after_ns"), time_ns("low_ns"), time_ns("high_ns")};
  }

  // One step.
  Pair Graph() {
    const auto count = [](const nlohmann::json& steps) {
      return steps["count"].get<double>() - steps["warm_up"].get<double>();
    };
    const nlohmann::json before = Steps(eager_);
    const nlohmann::json after = Steps(graph_);
    return Predict(eager_, before["steady_ns"].get<double>() / count(before),
                   after["steady_ns"].get<double>() / count(after), count(before));
  }

  // The whole run.
  Pair Uploads() {
    const std::string before = Path("uploads_blocking");
    return Predict(before, Steps(before)["steady_ns"],
                   Steps(Path("uploads_overlapped"))["steady_ns"]);
  }

  // One trace does the same sum in two ways.
  Pair Sum() {
    const std::string trace = Path("sum_with_and_without_sync");
    const nlohmann::json report = sandbox_.Report(trace);
    EXPECT_EQ(report["findings"].at(0)["stack"].at(0)["function"], "first_sum");
    const nlohmann::json& phases = report["processes"][0]["steps"]["phases"];
    return Predict(trace, RowWhere(phases, "name", "first_sum")["total_ns"],
                   RowWhere(phases, "name", "second_sum")["total_ns"]);
  }

  static void ExpectUsefulRangeAroundTheTruth(const Pair& pair) {
    SCOPED_TRACE(pair.Text());
    EXPECT_LE(pair.low_ns, pair.after_ns);
    EXPECT_GE(pair.high_ns, pair.after_ns);
    // A range from no time at all to no gain at all could not miss.
    EXPECT_LT(pair.high_ns, 0.98 * pair.before_ns);
    EXPECT_LT(pair.high_ns - pair.low_ns, 0.5 * pair.before_ns);
  }

 private:
  std::string eager_, graph_;
};

TEST_F(RealPairs, TheRangeHoldsTheTimeOfAGraph) { ExpectUsefulRangeAroundTheTruth(Graph()); }

TEST_F(RealPairs, TheRangeHoldsTheTimeOfOverlappedUploads) {
  ExpectUsefulRangeAroundTheTruth(Uploads());
}

TEST_F(RealPairs, TheRangeHoldsTheTimeOfASumWithNoSync) { ExpectUsefulRangeAroundTheTruth(Sum()); }

TEST_F(RealPairs, TheMedianErrorIsUnderTenPercent) {
  std::vector<Pair> pairs = {Graph(), Uploads(), Sum()};
  std::sort(pairs.begin(), pairs.end(),
            [](const Pair& a, const Pair& b) { return a.Error() < b.Error(); });
  EXPECT_LT(pairs[1].Error(), 0.1) << pairs[0].Text() << pairs[1].Text() << pairs[2].Text();
}

}  // namespace
}  // namespace gpuscope::testing
