#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "support/database.h"
#include "support/real_traces.h"
#include "support/sample_kineto.h"
#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

class Export : public ::testing::Test {
 protected:
  Outcome ToSqlite(Command arguments) {
    arguments.insert(arguments.begin(), {"export", "--format", "sqlite", "-o", "out.sqlite"});
    Outcome run = sandbox_.Gpuscope(arguments);
    EXPECT_EQ(run.exit_status, 0) << run.err;
    return run;
  }
  std::vector<std::string> Ask(const std::string& sql) {
    return RunSql(sandbox_.folder() / "out.sqlite", sql);
  }
  int64_t Number(const std::string& sql) { return std::stoll(Ask(sql).at(0)); }

  // Forty all-reduces at uneven intervals. Both ranks leave each at the same true time.
  void WriteRank(int rank, int clock_ahead_us) {
    json events;
    for (int i = 0, time_us = 10'000; i < 40; ++i) {
      time_us += 300 + i * i * 37 % 400;
      const int duration_us = 20 + (i + rank) % 2 * 50;
      const int start_us = time_us - duration_us + clock_ahead_us;
      json event = {{"ph", "X"}, {"pid", 9}, {"tid", 9}, {"args", {{"correlation", i + 1}}}};
      event.update({{"cat", "cuda_runtime"},
                    {"name", "cudaLaunchKernel"},
                    {"ts", start_us - 5},
                    {"dur", 2}});
      events.push_back(event);
      event.update({{"cat", "kernel"},
                    {"name", "ncclDevKernel_AllReduce_Sum"},
                    {"ts", start_us},
                    {"dur", duration_us}});
      events.push_back(event);
    }
    const json file = {{"host_name", absl::StrCat("node", rank)},
                       {"distributedInfo", {{"rank", rank}, {"world_size", 2}}},
                       {"baseTimeNanoseconds", 1'700'000'000'000'000'000},
                       {"traceEvents", events}};
    WriteFile(sandbox_.folder() / absl::StrCat("rank", rank, ".json"), file.dump());
  }

  Sandbox sandbox_;
};

TEST_F(Export, SqliteAgreesWithTheReport) {
  sandbox_.Trace({Built("examples/decode")}, OnSimulator());
  const json report = sandbox_.Report();
  ToSqlite({"."});
  EXPECT_THAT(Ask("PRAGMA integrity_check"), ElementsAre("ok"));
  for (const char* kind : {"kernel", "memcpy", "memset"}) {
    EXPECT_EQ(Number(absl::StrCat("SELECT count(*) FROM operations WHERE kind = '", kind, "'")),
              report["counts"][kind]);
  }
  for (const auto& [list, view] : {std::pair("kernels", "operations"), std::pair("api", "calls")}) {
    const auto rows =
        Ask(absl::StrCat("SELECT name, count(*), sum(duration_ns) FROM ", view, " GROUP BY name"));
    for (const json& row : report[list]) {
      EXPECT_THAT(rows, Contains(absl::StrCat(row["name"].get<std::string>(), "|",
                                              row["count"].dump(), "|", row["total_ns"].dump())));
    }
  }
  for (const json& scope : report["scopes"]) {
    const std::string path = scope["path"];
    EXPECT_EQ(Number(absl::StrCat("SELECT total(duration_ns) FROM operations WHERE path = '", path,
                                  "' OR path GLOB '", path, "/*'")),
              scope["gpu_ns"])
        << path;
  }
  EXPECT_THAT(sandbox_.Report()["processes"], SizeIs(1));
}

TEST_F(Export, SqliteHasTheStepsAndFindingsOfTheReport) {
  sandbox_.Trace({Built("examples/hidden_sync")}, OnSimulator());
  ToSqlite({"."});
  const json report = sandbox_.Report();
  const json& steps = report["processes"][0]["steps"];
  EXPECT_THAT(Ask("SELECT step_name FROM traces"), ElementsAre(steps["name"].get<std::string>()));
  EXPECT_EQ(Number("SELECT count(*) FROM steps"), steps["count"]);
  // Of under 100 steps, the 99th percentile is the longest.
  EXPECT_EQ(Number("SELECT max(duration_ns) FROM steps WHERE whole AND NOT warm_up"),
            steps["p99_ns"]);
  std::vector<std::string> findings;
  for (const json& finding : report["findings"]) {
    findings.push_back(
        absl::StrCat(finding["id"].get<std::string>(), "|", finding["gain_ns"].dump()));
  }
  ASSERT_THAT(findings, Not(IsEmpty()));
  EXPECT_EQ(Ask("SELECT report_id, coalesce(gain_ns, 'null') FROM findings ORDER BY id"), findings);
}

TEST_F(Export, TheManualNamesEveryColumnAndItsQueriesGiveRows) {
  WriteFile(sandbox_.folder() / "torch.json", kSampleKineto);
  ToSqlite({"torch.json"});
  const std::string page = ReadFile(Built("checkout/docs/reference/formats.md"));
  std::vector<std::string> pieces = absl::StrSplit(page, "```sql\n");
  ASSERT_GE(pieces.size(), 5U);
  for (size_t i = 1; i < pieces.size(); ++i) {
    const std::string query = pieces[i].substr(0, pieces[i].find("```"));
    EXPECT_THAT(Ask(query), Not(IsEmpty())) << query;
  }
  for (const std::string& table :
       Ask("SELECT name FROM sqlite_master WHERE type != 'index' AND name "
           "NOT GLOB '*_rows' AND name != 'strings'")) {
    const size_t first = page.find(absl::StrCat("\n| `", table, "` |"));
    ASSERT_NE(first, page.npos) << table;
    const std::string line = page.substr(first, page.find('\n', first + 1) - first);
    for (const std::string& column : Ask("SELECT name FROM pragma_table_info('" + table + "')")) {
      EXPECT_THAT(line, HasSubstr("`" + column + "`"));
    }
  }
}

TEST_F(Export, HostileNamesStayTextInSqlite) {
  sandbox_.Trace(CudaScenario("hostile_names"), OnSimulator());
  WriteFile(sandbox_.folder() / "'); DROP TABLE traces; --", kSampleKineto);
  ToSqlite({"."});
  EXPECT_THAT(Ask("SELECT file FROM traces"), Contains("./'); DROP TABLE traces; --"));
  const std::vector<std::string> names = Ask("SELECT name FROM scopes");
  for (const std::string& name :
       Command{"a \"quote\"", "new\nline", "high\xEF\xBF\xBD", "q\"}]\\ é🚀"}) {
    EXPECT_THAT(names, Contains(name));
  }
}

TEST_F(Export, ClocksFiveMillisecondsApartMeetWithinTheStatedUncertainty) {
  WriteRank(0, 0);
  WriteRank(1, 5000);
  EXPECT_THAT(ToSqlite({"."}).err, HasSubstr("aligned 1 of 2 traces on their collectives"));
  const int64_t offset_ns = Number("SELECT clock_offset_ns FROM traces WHERE rank = 1");
  const int64_t uncertainty_ns = Number("SELECT clock_uncertainty_ns FROM traces WHERE rank = 1");
  EXPECT_LE(std::abs(offset_ns + 5'000'000), uncertainty_ns);
  EXPECT_LT(uncertainty_ns, 100'000);
  EXPECT_LE(Number("SELECT max(abs(a.start_ns + a.duration_ns - b.start_ns - b.duration_ns)) "
                   "FROM operations a JOIN operations b USING (correlation)"),
            uncertainty_ns);

  const json chrome = json::parse(sandbox_.Gpuscope({"export", ".", "-o", "-"}).out);
  const json& moved = RowWhere(chrome["gpuscopeProcesses"], "rank", 1);
  EXPECT_EQ(moved["clock_offset_ns"], offset_ns);
  EXPECT_EQ(moved["clock_uncertainty_ns"], uncertainty_ns);

  // The stretch is cut from the common clock.
  ToSqlite({".", "--from", "2ms", "--to", "3.7ms"});
  const std::vector<std::string> ids =
      Ask("SELECT group_concat(correlation) FROM operations GROUP BY trace");
  ASSERT_THAT(ids, SizeIs(2));
  EXPECT_EQ(ids[0], ids[1]);
  EXPECT_LT(Number("SELECT count(*) FROM operations"), 20);
}

class RealExport : public RealTraceTest {};

TEST_F(RealExport, TwoRanksMergeWithoutJoiningEachOthersIds) {
  const Command ranks = {Path("dlrm_rank0_v100"), Path("dlrm_rank1_v100")};
  const std::string database = sandbox_.folder() / "out.sqlite";
  const Outcome run = sandbox_.Gpuscope({"export", ranks[0], ranks[1], "-o", database});
  ASSERT_EQ(run.exit_status, 0) << run.err;
  EXPECT_THAT(RunSql(database,
                     "SELECT count(*) > 0 FROM operations o JOIN calls c USING (correlation) "
                     "WHERE o.trace != c.trace"),
              ElementsAre("1"));
  EXPECT_THAT(RunSql(database,
                     "SELECT o.trace, c.trace, count(*) FROM operations o LEFT JOIN calls c "
                     "ON c.id = o.call AND c.correlation = o.correlation GROUP BY 1, 2"),
              ElementsAre("1|1|261", "2|NULL|64", "2|2|262"));

  const json chrome = json::parse(sandbox_.Gpuscope({"export", ranks[0], ranks[1], "-o", "-"}).out);
  std::map<json, json> launcher;  // by arrow
  Counts arrows;
  for (const json& flow : EventsIn(chrome, "ac2g")) {
    if (flow["ph"] == "s") {
      EXPECT_TRUE(launcher.emplace(flow["id"], flow["pid"]).second);
    } else {
      const json& owner = RowWhere(chrome["gpuscopeDevices"], "pid", flow["pid"])["process"];
      EXPECT_EQ(launcher[flow["id"]], owner);
      ++arrows[owner.dump()];
    }
  }
  EXPECT_EQ(arrows, (Counts{{"59811", 261}, {"59812", 262}}));
}

TEST_F(Export, AFailureLeavesEveryFileAsItWas) {
  WriteFile(sandbox_.folder() / "torch.json", kSampleKineto);
  WriteFile(sandbox_.folder() / "old", "old");
  for (const char* format : {"chrome", "perfetto", "sqlite"}) {
    const auto refusal = [&](const char* input, const char* output) {
      const Outcome run =
          sandbox_.Gpuscope({"export", "torch.json", input, "--format", format, "-o", output});
      EXPECT_EQ(run.exit_status, 2);
      return run.err;
    };
    EXPECT_THAT(refusal("absent", "old"), HasSubstr("absent: cannot open"));
    EXPECT_THAT(refusal(".", "./torch.json"), HasSubstr("a trace that is being read"));
    EXPECT_THAT(refusal(".", "/dev/full"), HasSubstr("No space left"));
  }
  EXPECT_THAT(sandbox_.Files(""), SizeIs(2));
  EXPECT_EQ(ReadFile(sandbox_.folder() / "old"), "old");
  EXPECT_EQ(ReadFile(sandbox_.folder() / "torch.json"), kSampleKineto);
}

TEST_F(Export, AnInterruptionLeavesNoDraft) {
  // The command waits for this input, with its temporary file open.
  ASSERT_EQ(mkfifo((sandbox_.folder() / "input").c_str(), 0600), 0);
  WriteFile(sandbox_.folder() / "old", "old");
  for (const auto& [format, signal] :
       {std::pair("chrome", SIGINT), std::pair("sqlite", SIGTERM), std::pair("perfetto", SIGHUP)}) {
    const pid_t child = sandbox_.Start({"env", "--default-signal", Built("bin/gpuscope"), "export",
                                        "input", "--format", format, "-o", "old"});
    const std::ofstream input(sandbox_.folder() / "input");
    EXPECT_THAT(sandbox_.Files(".tmp"), SizeIs(1));
    kill(child, signal);
    EXPECT_EQ(sandbox_.Wait(child).signal, signal);
    EXPECT_THAT(sandbox_.Files(".tmp"), IsEmpty());
  }
  EXPECT_EQ(ReadFile(sandbox_.folder() / "old"), "old");
}

TEST_F(Export, TheFormatFollowsTheFilesNameUnlessItIsGiven) {
  WriteFile(sandbox_.folder() / "torch.json", kSampleKineto);
  const auto start_of = [&](const std::string& name, Command options = {}) {
    options.insert(options.begin(), {"export", "torch.json", "-o", name});
    EXPECT_EQ(sandbox_.Gpuscope(options).exit_status, 0);
    return ReadFile(sandbox_.folder() / name).substr(0, 1);
  };
  EXPECT_EQ(start_of("out.sqlite"), "S");
  EXPECT_EQ(start_of("OUT.DB"), "S");
  EXPECT_EQ(start_of("out.pftrace"), "\n");
  EXPECT_EQ(start_of("out.json"), "{");
  EXPECT_EQ(start_of("out"), "{");
  EXPECT_EQ(start_of("out.db", {"--format", " Chrome"}), "{");
}

TEST_F(Export, ANameThatPromisesGzipGetsANotice) {
  WriteFile(sandbox_.folder() / "torch.json", kSampleKineto);
  EXPECT_THAT(sandbox_.Gpuscope({"export", "torch.json", "-o", "out.json.gz"}).err,
              HasSubstr("out.json.gz is not compressed"));
  EXPECT_THAT(sandbox_.Gpuscope({"export", "torch.json", "-o", "out.json"}).err, IsEmpty());
}

TEST_F(Export, DevStdoutKeepsWhatWasWrittenBefore) {
  WriteFile(sandbox_.folder() / "torch.json", kSampleKineto);
  WriteFile(sandbox_.folder() / "log", "earlier\n");
  sandbox_.Run(
      {"sh", "-c", R"("$0" export torch.json -o /dev/stdout >> log)", Built("bin/gpuscope")});
  EXPECT_EQ(ReadFile(sandbox_.folder() / "log"),
            "earlier\n" + sandbox_.Gpuscope({"export", "torch.json", "-o", "-"}).out);
}

TEST_F(Export, SqliteCanGoToStdout) {
  WriteFile(sandbox_.folder() / "torch.json", kSampleKineto);
  const Outcome run = sandbox_.Gpuscope({"export", "torch.json", "--format", "sqlite", "-o", "-"},
                                        {{"TMPDIR", sandbox_.folder()}});
  EXPECT_THAT(sandbox_.Files(""), SizeIs(1));
  WriteFile(sandbox_.folder() / "out.sqlite", run.out);
  EXPECT_THAT(Ask("SELECT duration_ns FROM operations"), ElementsAre("1005", "30001"));
}

}  // namespace
}  // namespace gpuscope::testing
