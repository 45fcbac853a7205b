#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "core/base/clock.h"
#include "support/sandbox.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr int kOff = 0, kStarting = 1, kReady = 2;

std::vector<json> Readings(Sandbox& box, const std::string& scenario, Environment settings = {}) {
  settings.insert({{"GPUSCOPE_WINDOW", "1h"}, {"GPUSCOPE_FORMAT", "pb"}});
  std::vector<json> readings;
  for (const std::string& line :
       Lines(box.Trace(CudaScenario(scenario), OnSimulator(settings)).out))
    readings.push_back(json::parse(line));
  return readings;
}

void ExpectSameTimes(const json& live, const json& reported, const std::string& side) {
  EXPECT_EQ(live.at(side).at("ns"), reported.at(side + "_ns"));
  for (const char* key : {"p50_ns", "p99_ns"}) {
    const json& exact = reported.at(side + "_" + key);
    const double exact_ns = exact.is_null() ? 0 : exact.get<double>();
    EXPECT_NEAR(live.at(side).at(key).get<double>(), exact_ns, exact_ns / 200 + 1) << side << key;
  }
}

TEST(Live, AgreesWithTheReportOfTheSameRun) {
  Sandbox box;
  const json live = Readings(box, "live_serving").at(0);
  const json report = box.Report();
  EXPECT_EQ(live.at("state"), kReady);
  EXPECT_EQ(live.at("note"), "");
  EXPECT_EQ(live.at("scope serve/step/attention").at("gpu").at("count"), 700);
  EXPECT_EQ(live.at("scope serve/step/layer").at("gpu").at("count"), 700);
  ASSERT_EQ(report.at("scopes").size(), 6);
  for (const json& scope : report.at("scopes")) {
    SCOPED_TRACE(scope.dump());
    const json& row = live.at("scope " + scope.at("path").get<std::string>());
    EXPECT_EQ(row.at("host").at("count"), scope.at("count"));
    ExpectSameTimes(row, scope, "host");
    ExpectSameTimes(row, scope, "gpu");
  }
  EXPECT_EQ(live.at("device 0").at("busy_ns"), report.at("devices").at(0).at("busy_ns"));
  EXPECT_EQ(live.at("device 0").at("traced_ns"), live.at("window_ns"));
  EXPECT_EQ(live.at("device 0").at("allocated"), 3 << 20);
}

TEST(Live, WorksInFlightModeWithNothingWritten) {
  Sandbox box;
  const json live = Readings(box, "live_serving", {{"GPUSCOPE", "flight"}}).at(0);
  EXPECT_EQ(live.at("note"), "");
  EXPECT_EQ(live.at("scope serve/step/layer").at("gpu").at("ns"), 700 * 7000);
  EXPECT_EQ(live.at("device 0").at("allocated"), 3 << 20);
  EXPECT_THAT(box.Files(".pb"), IsEmpty());
}

TEST(Live, IsEmptyWhenOff) {
  Sandbox box;
  EXPECT_EQ(Readings(box, "live_once", {{"GPUSCOPE", "0"}}).at(0),
            json({{"state", kOff},
                  {"note", "gpuscope is not recording in this process"},
                  {"window_ns", 0}}));
}

TEST(Live, AFirstCallHasMemoryAndLossesAndSaysWhyNoMore) {
  Sandbox box;
  const std::vector<json> readings = Readings(box, "live_asks_late");
  EXPECT_EQ(readings.at(0).at("state"), kStarting);
  EXPECT_THAT(readings.at(0).at("note").get<std::string>(), HasSubstr("began with the first call"));
  EXPECT_EQ(readings.at(0).at("loss text_truncated"), 1);
  EXPECT_TRUE(readings.at(0).contains("device 0"));
  EXPECT_EQ(readings.at(1).at("device 0").at("allocated"), 5 << 20);
  EXPECT_FALSE(readings.at(1).contains("scope before"));
  EXPECT_EQ(readings.at(1).at("scope after").at("gpu").at("p99_ns"), 7000);
}

TEST(Live, OutsideACaptureThereAreHostTimesAndNoBusyShare) {
  Sandbox box;
  const json live = Readings(box, "live_serving", {{"GPUSCOPE", "manual"}}).at(0);
  EXPECT_EQ(live.at("scope serve/step").at("host").at("count"), 700);
  EXPECT_EQ(live.at("scope serve/step").at("gpu").at("count"), 0);
  EXPECT_THAT(live.at("note").get<std::string>(), HasSubstr("only during a capture"));
}

TEST(Live, AForkedChildHasItsOwnFiguresOrNone) {
  Sandbox box;
  const std::vector<json> readings = Readings(box, "live_forks");
  EXPECT_TRUE(readings.at(0).contains("scope child"));
  EXPECT_FALSE(readings.at(0).contains("scope parent"));
  EXPECT_EQ(readings.at(1).at("state"), kOff);
  EXPECT_TRUE(readings.at(2).contains("scope parent"));
  EXPECT_FALSE(readings.at(2).contains("scope child"));
}

TEST(Live, ServesProgramsBuiltForOtherVersions) {
  Sandbox box;
  EXPECT_EQ(
      box.Run(CudaScenario("live_other_versions"), OnSimulator({{"GPUSCOPE", "1"}})).exit_status,
      0);
}

TEST(Live, ItsThreadsDoNotKeepAProcessAlive) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer may have a thread of its own";
  Sandbox box;
  Readings(box, "live_main_thread_exits", {{"GPUSCOPE_METRICS", "."}});
  EXPECT_THAT(box.Files(".prom"), IsEmpty());
}

// The scopes' rows fit in the JSON's share, but not in half of it.
TEST(Live, TakesItsMemoryFromTheJson) {
  const auto json_parts = [](const std::string& metrics) {
    Sandbox box;
    box.Trace(HostScenario("paced_scopes", {"50000"}),
              {{"GPUSCOPE_MEMORY", "40M"}, {"GPUSCOPE_METRICS", metrics}});
    EXPECT_THAT(box.LoadOnlyTrace().losses, IsEmpty());
    return box.Files(".json").size();
  };
  EXPECT_EQ(json_parts(""), 1U);
  EXPECT_GT(json_parts("app.prom"), 1U);
}

class Metrics : public ::testing::Test {
 protected:
  pid_t Start(const std::string& path) {
    return box_.Start(CudaScenario("live_many_names", {"1000"}),
                      OnSimulator({{"GPUSCOPE", "1"},
                                   {"GPUSCOPE_FORMAT", "pb"},
                                   {"GPUSCOPE_METRICS", path},
                                   {"GPUSCOPE_METRICS_PERIOD", "100ms"}}));
  }

  std::string Await(const std::string& name, const std::string& part) const {
    std::string text;
    const bool came = base::WaitUntil(40 * base::kSecondNs, [&] {
      if (exists(box_.folder() / name)) text = ReadFile(box_.folder() / name);
      return absl::StrContains(text, part);
    });
    EXPECT_TRUE(came) << name << " lacks " << part;
    return text;
  }

  std::string AwaitOwner(const std::string& name, pid_t pid) const {
    return Await(name, "pid=\"" + std::to_string(pid) + "\"");
  }

  Outcome End(pid_t pid) {
    WriteFile(box_.folder() / "end", "");
    return box_.Wait(pid);
  }

  Sandbox box_;
};

TEST_F(Metrics, ProcessesKeepApartAndASuccessorTakesOverFromOneThatDied) {
  const pid_t first = Start("app.prom");
  EXPECT_THAT(AwaitOwner("app.prom", first), HasSubstr("{process=\"app\","));
  const pid_t second = Start("app.prom");
  EXPECT_THAT(AwaitOwner("app.1.prom", second), Not(HasSubstr("{process=\"app\",")));
  kill(first, SIGKILL);
  box_.Wait(first);
  const pid_t third = Start("app.prom");
  AwaitOwner("app.prom", third);
  EXPECT_EQ(End(second).exit_status, 0);
  EXPECT_EQ(End(third).exit_status, 0);
  for (const char* suffix : {".prom", ".lock", ".tmp"}) EXPECT_THAT(box_.Files(suffix), IsEmpty());
}

TEST_F(Metrics, ComeBackAfterTheirFolderIsRemoved) {
  const pid_t pid = Start("new/folder/");
  const std::string name = "new/folder/gpuscope.cuda_scenarios.prom";
  Await(name, "scope=\"(others)\",kind=\"others\"");
  std::filesystem::rename(box_.folder() / "new", box_.folder() / "old");
  AwaitOwner(name, pid);
  EXPECT_EQ(End(pid).exit_status, 0);
}

TEST_F(Metrics, ABadPathIsNamedOnceAndCostsNoRecords) {
  WriteFile(box_.folder() / "file", "");
  const Outcome outcome = box_.Trace(
      CudaScenario("live_serving"),
      OnSimulator({{"GPUSCOPE_METRICS", "file/metrics"}, {"GPUSCOPE_METRICS_PERIOD", "100ms"}}));
  const size_t notice = outcome.err.find("GPUSCOPE_METRICS: cannot create the folder");
  EXPECT_NE(notice, std::string::npos) << outcome.err;
  EXPECT_EQ(outcome.err.rfind("GPUSCOPE_METRICS"), notice);
  EXPECT_EQ(box_.Report().at("complete"), true);
}

TEST(ReportBy, GivesOwnAndSharedTimeApart) {
  Sandbox box;
  box.Trace(CudaScenario("live_requests"), OnSimulator());
  json by = json::parse(box.Gpuscope({"report", ".", "--by", "request", "--json"}).out).at("by");
  // The steps' times include the host's, which vary.
  for (json& group : by["groups"]) {
    for (const char* key : {"count", "p50_ns", "p99_ns"}) EXPECT_EQ(group.erase(key), 1U);
  }
  EXPECT_EQ(by, json::parse(R"({
    "argument": "request", "gpu_ns": 731000, "own_ns": 50000, "shared_ns": 680000,
    "unassigned_ns": 1000, "ranges": [], "groups": [
      {"value": "2", "total_ns": 390000, "own_ns": 50000, "share_ns": 340000, "shared_ns": 680000},
      {"value": "1", "total_ns": 300000, "own_ns": 0, "share_ns": 300000, "shared_ns": 600000},
      {"value": "\u001b[2J", "total_ns": 40000, "own_ns": 0, "share_ns": 40000, "shared_ns": 80000}
    ]})"));
  const std::string text = box.Gpuscope({"report", ".", "--by", "request"}).out;
  EXPECT_THAT(absl::StrReplaceAll(text, {{"\n    ", " "}}),
              HasSubstr("Of 731 us of GPU time, 50.0 us was for a single request, 680 us was "
                        "shared by several, and 1.00 us was for none."));
  EXPECT_THAT(text, Not(HasSubstr("\x1B")));
  for (const std::string& line : Lines(text)) EXPECT_LE(line.size(), 100) << line;
  EXPECT_TRUE(box.Report().at("by").is_null());

  const Outcome wrong = box.Gpuscope({"report", ".", "--by", "id"});
  EXPECT_EQ(wrong.exit_status, 2);
  EXPECT_EQ(wrong.err,
            "gpuscope: --by id: no scope or range has that argument; there are: request, size\n");
}

}  // namespace
}  // namespace gpuscope::testing
