// Tests that recorded programs' GPU work is charged to its owner, or reported as having none.
#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class RecordedAttribution : public ::testing::Test {
 protected:
  using Times = std::map<std::string, int64_t>;

  static Times TimesOf(const json& rows, const char* name, const char* time) {
    Times times;
    for (const json& row : rows) times[row[name]] = row[time];
    return times;
  }

  void Record(const std::string& scenario, const Command& arguments = {},
              const Environment& settings = OnSimulator()) {
    sandbox_.Trace(CudaScenario(scenario, arguments), settings);
    report_ = sandbox_.Report();
    EXPECT_THAT(report_["losses"], IsEmpty());
  }
  Times Scopes() const { return TimesOf(report_["scopes"], "path", "gpu_ns"); }
  Times Unattributed() const {
    return TimesOf(report_["attribution"]["unattributed"], "reason", "gpu_ns");
  }
  Times By(const std::string& key) {
    const Outcome run = sandbox_.Gpuscope({"report", ".", "--json", "--by", key});
    EXPECT_EQ(run.exit_status, 0) << run.err;
    return TimesOf(json::parse(run.out)["by"]["groups"], "value", "total_ns");
  }

  void ExpectCapturedArguments() {
    EXPECT_EQ(By("layer"), (Times{{"-1", 42'000}, {"0", 802'000}}));
    EXPECT_EQ(By("scale"), (Times{{"0.5", 42'000}, {"1.5", 802'000}}));
    EXPECT_EQ(By("kind"), (Times{{"dense", 40'000}, {"sparse", 800'000}}));
    EXPECT_EQ(By("bytes"),
              (Times{{"18446744073709551615", 40'000}, {"18446744073709551614", 800'000}}));
    EXPECT_EQ(By("model"), (Times{{"tiny", 844'000}}));
    Times requests = By("request");
    EXPECT_EQ(requests["0"], 422'000);
    EXPECT_EQ(requests["1"], 422'000);
    EXPECT_EQ(requests["99"], 0);
  }

  Sandbox sandbox_;
  json report_;
};

TEST_F(RecordedAttribution, RangesOfTwoDomainsThatCrossGetWhatWasLaunchedWhileEachWasOpen) {
  Record("crossing_domains");
  EXPECT_EQ(Scopes(),
            (Times{{"all", 1'263'000}, {"all/first", 63'000}, {"all/second", 1'260'000}}));
  EXPECT_THAT(Unattributed(), IsEmpty());
  EXPECT_EQ(report_["attribution"]["crossed_ns"], 60'000);
}

TEST_F(RecordedAttribution, InterleavedScopesGetOnlyTheWorkThatIsSurelyTheirs) {
  Record("suspended_scopes", {"here"});
  EXPECT_EQ(Scopes(), (Times{{"chat", 50'000}, {"embed", 5000}, {"outside", 1500}}));
  EXPECT_EQ(Unattributed(), (Times{{"ended_out_of_order", 55'000}}));
  const std::string text = sandbox_.Gpuscope({"report", "."}).out;
  EXPECT_THAT(text, HasSubstr("Unattributed GPU time: 55.0 us of 112 us"));
  EXPECT_THAT(text, HasSubstr("out of order"));
}

TEST_F(RecordedAttribution, AScopeThatEndsOnAnotherThreadIsClosedAndChargedNothing) {
  Record("suspended_scopes", {"moved"});
  EXPECT_EQ(Scopes(), (Times{{"chat", 0}, {"embed", 0}, {"outside", 1500}}));
  EXPECT_EQ(Unattributed(), (Times{{"ended_on_other_thread", 110'000}}));
  EXPECT_EQ(RowWhere(report_["scopes"], "path", "chat")["count"], 5);
  EXPECT_EQ(RowWhere(report_["scopes"], "path", "chat")["open"], 0);
}

TEST_F(RecordedAttribution, TheTimelineOfScopesThatCrossReadsBackAlike) {
  Record("crossing_domains");
  const Times recorded = Scopes();
  report_ = sandbox_.Report(sandbox_.Files(".json").at(0));
  EXPECT_EQ(Scopes(), recorded);
}

TEST_F(RecordedAttribution, TheTimelineOfScopesThatMoveReadsBackAlike) {
  Record("suspended_scopes", {"moved"});
  const Times recorded = Scopes();
  report_ = sandbox_.Report(sandbox_.Files(".json").at(0));
  EXPECT_EQ(Scopes(), recorded);
  EXPECT_EQ(Unattributed(), (Times{{"ended_on_other_thread", 110'000}}));
}

TEST_F(RecordedAttribution, ARangeGetsTheWorkOfAThreadThatLaunchesOnlyForIt) {
  Record("range_with_helper");
  EXPECT_EQ(Scopes(), (Times{{"infer", 50'000}}));
  EXPECT_THAT(Unattributed(), IsEmpty());
  EXPECT_EQ(report_["attribution"]["other_thread_ns"], 50'000);
}

TEST_F(RecordedAttribution, OnlyTheAutogradThreadWorksForTheScopeThatWaits) {
  Record("autograd_thread");
  EXPECT_EQ(Scopes(), (Times{{"step", 63'000}, {"step/gradients", 60'000}}));
  EXPECT_EQ(Unattributed(), (Times{{"thread_without_scopes", 1'200'000}}));
}

TEST_F(RecordedAttribution, CapturedScopesKeepTheirArgumentsInALaterCapture) {
  Record("captured_arguments", {}, OnSimulator({{"GPUSCOPE", "manual"}}));
  ExpectCapturedArguments();
}

TEST_F(RecordedAttribution, CapturedScopesKeepTheirArgumentsInASnapshot) {
  Record("captured_arguments", {}, OnSimulator({{"GPUSCOPE", "flight"}}));
  ExpectCapturedArguments();
}

TEST_F(RecordedAttribution, EachReplayHasTheScopesOfTheLastUpdateBeforeIt) {
  Record("updated_graph");
  EXPECT_EQ(Scopes(), (Times{{"small", 5000}, {"large", 9000}}));
  EXPECT_EQ(By("batch"), (Times{{"1", 1000}, {"2", 4000}, {"3", 9000}}));
}

TEST_F(RecordedAttribution, AnUpdateThatCuptiCannotIdentifyLeavesNoStaleArguments) {
  Record("updated_graph", {}, OnSimulator({}, "12.1"));
  const Times batches = By("batch");
  EXPECT_LE(batches.at("1"), 1000);
  EXPECT_EQ(batches.at("2") + batches.at("3"), 0);
}

}  // namespace
}  // namespace gpuscope::testing
