#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;

class Cli : public ::testing::Test {
 protected:
  void ExpectRefusal(const Command& arguments, const std::string& cause) {
    const Outcome run = sandbox_.Gpuscope(arguments);
    EXPECT_EQ(run.exit_status, 2);
    EXPECT_EQ(run.out, "");
    EXPECT_THAT(Lines(run.err), ElementsAre(HasSubstr(cause)));
  }

  Sandbox sandbox_;
};

TEST_F(Cli, RecordPassesArgumentsOutputAndExitStatusThrough) {
  const Outcome run = sandbox_.Gpuscope(
      {"record", "--", "sh", "-c", R"(printf '%s|' "$@"; exit 3)", "sh", "-o", "--", "[a,b]", ""});
  EXPECT_EQ(run.exit_status, 3);
  EXPECT_EQ(run.out, "-o|--|[a,b]||");
  EXPECT_THAT(run.err, HasSubstr("no trace was written"));
}

TEST_F(Cli, RecordReportsASignalAndAMissingProgramAsAShellDoes) {
  EXPECT_EQ(sandbox_.Gpuscope({"record", "sh", "-c", "kill -TERM $$"}).exit_status, 128 + SIGTERM);
  const Outcome missing = sandbox_.Gpuscope({"record", "--", "no-such-program"});
  EXPECT_EQ(missing.exit_status, 127);
  EXPECT_THAT(missing.err, HasSubstr("no-such-program"));
}

TEST_F(Cli, RecordPassesSignalsOn) {
  const Outcome run = sandbox_.Gpuscope(
      {"record", "sh", "-c", "trap 'exit 9' USR1; kill -USR1 $PPID; while :; do sleep 0.01; done"});
  EXPECT_EQ(run.exit_status, 9);
}

TEST_F(Cli, RecordWritesToTheFolderGivenAndKeepsManualMode) {
  Command command = HostScenario("windows");
  command.insert(command.begin(), {"record", "-o", "traces", "--"});
  EXPECT_EQ(sandbox_.Gpuscope(command, {{"GPUSCOPE", "manual"}}).exit_status, 0);
  EXPECT_THAT(sandbox_.Report("traces")["processes"], SizeIs(2));
}

TEST_F(Cli, ATraceNamedTwiceCountsOnce) {
  sandbox_.Trace(HostScenario("nested"));
  const Outcome run = sandbox_.Gpuscope({"report", "--json", ".", sandbox_.Files(".pb")[0]});
  EXPECT_EQ(RowWhere(json::parse(run.out)["scopes"], "path", "outer/first")["count"], 3);
}

TEST_F(Cli, BadUsageAndBadInputGetOneLineThatNamesTheCause) {
  ExpectRefusal({"report", "."}, "no .gpuscope.pb file");
  ExpectRefusal({"report", "absent"}, "absent: cannot open it: No such file");
  ExpectRefusal({"report"}, "TRACE");
  ExpectRefusal({"record"}, "no program");
  ExpectRefusal({"frobnicate"}, "frobnicate");
  WriteFile(sandbox_.folder() / "empty", "");
  ExpectRefusal({"report", "empty"}, "the file is empty");
  sandbox_.Trace(HostScenario("nested"));
  ExpectRefusal({"export", ".", "--format", "svg", "-o", "out"}, "chrome");
  ExpectRefusal({"export", ".", "-o", "absent/out"}, "cannot create absent/out");
  ExpectRefusal({"export", ".", "-o", "/dev/full"}, "No space left");
  ExpectRefusal({"export", ".", "-o", sandbox_.Files(".pb")[0]}, "names a trace");
  EXPECT_THAT(sandbox_.LoadOnlyTrace().records.scopes, SizeIs(8));
}

}  // namespace
}  // namespace gpuscope::testing
