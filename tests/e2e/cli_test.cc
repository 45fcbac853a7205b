#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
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

TEST_F(Cli, BracketsInANameAreNoList) {
  sandbox_.Trace(HostScenario("nested"), {{"GPUSCOPE_OUTPUT", "[a,b]"}});
  EXPECT_EQ(RowWhere(sandbox_.Report("[a,b]")["scopes"], "path", "outer/first")["count"], 3);
  EXPECT_EQ(sandbox_.Gpuscope({"export", "-o", "[out]", "--", "[a,b]"}).exit_status, 0);
  EXPECT_THAT(sandbox_.Files("/[out]"), SizeIs(1));
  ExpectRefusal({"report", "--step", "[c]", "[a,b]"}, "--step [c]: no scope");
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

TEST_F(Cli, AMistypedWordGetsASuggestion) {
  ExpectRefusal({"reprot", "."}, "there is no command reprot; did you mean report?");
  ExpectRefusal({"reprot", "--help"}, "did you mean report?");
  ExpectRefusal({"help", "dif"}, "did you mean diff?");
  ExpectRefusal({"version"}, "did you mean --version?");
  ExpectRefusal({"report", "--jsno"}, "report has no option --jsno; did you mean --json?");
  ExpectRefusal({"report", "-json", "."}, "did you mean --json?");
  ExpectRefusal({"report", ".", "--colour=never"}, "did you mean --color?");
  ExpectRefusal({"diff", "a", "b", "--fail-abov", "5%"}, "did you mean --fail-above?");
  ExpectRefusal({"record", "--outptu", "x", "--", "true"}, "did you mean --output?");
  ExpectRefusal({"export", ".", "-o", "x", "--format", "perfeto"}, "did you mean perfetto?");
  ExpectRefusal({"completion", "zhs"}, "did you mean zsh?");
  ExpectRefusal({"report", ".", "--markdown"}, "no option --markdown; see gpuscope report --help");
  ExpectRefusal({"diff", "a", "b", "c"}, "no use for the argument c; see gpuscope diff --help");
  sandbox_.Trace({Built("examples/decode")}, OnSimulator());
  ExpectRefusal({"report", ".", "--step", "Stpe"}, "did you mean step?");
  ExpectRefusal({"diff", ".", ".", "--step", "setp"}, "did you mean step?");
  ExpectRefusal({"report", ".", "--by", "laeyr"}, "did you mean layer?");
}

TEST_F(Cli, EveryCommandHasHelpWithExamplesThatItAccepts) {
  const Outcome top = sandbox_.Gpuscope({"--help"});
  EXPECT_THAT(top.out, HasSubstr("\nExit status:\n"));
  EXPECT_EQ(sandbox_.Gpuscope({"help"}).out, top.out);
  const Outcome bare = sandbox_.Gpuscope({});
  EXPECT_EQ(bare.exit_status, 2);
  EXPECT_EQ(bare.out, "");
  EXPECT_EQ(bare.err, top.out);
  for (const std::string command :
       {"record", "report", "diff", "export", "doctor", "completion", "help"}) {
    EXPECT_THAT(top.out, HasSubstr("\n  " + command + "  "));
    const Outcome help = sandbox_.Gpuscope({"help", command});
    EXPECT_EQ(help.exit_status, 0);
    EXPECT_EQ(help.err, "");
    EXPECT_EQ(sandbox_.Gpuscope({command, "-h"}).out, help.out);
    const size_t examples = help.out.find("\nExamples:\n");
    ASSERT_NE(examples, help.out.npos) << command;
    EXPECT_THAT(help.out.substr(examples), HasSubstr("gpuscope " + command));
    for (const absl::string_view word :
         absl::StrSplit(help.out.substr(examples), absl::ByAnyChar(" \n"))) {
      if (word.size() <= 2 || !absl::StartsWith(word, "--")) continue;
      EXPECT_THAT(help.out.substr(0, examples), HasSubstr(absl::StrCat(" ", word, " ")));
    }
  }
  EXPECT_THAT(sandbox_.Gpuscope({"--version"}).out, MatchesRegex("gpuscope [0-9.]+\n"));
}

TEST_F(Cli, RecordTakesOptionsOnlyBeforeTheProgramAndRefusesABadMode) {
  EXPECT_EQ(
      sandbox_.Gpuscope({"--color", "never", "record", "--color", "auto", "echo", "--color", "-h"})
          .out,
      "--color -h\n");
  const Outcome run = sandbox_.Gpuscope({"record", "echo"}, {{"GPUSCOPE", "a;b"}});
  EXPECT_EQ(run.exit_status, 2);
  EXPECT_EQ(run.out, "");
  EXPECT_THAT(run.err, MatchesRegex(".*\"a;b\" is not understood.*flight.*echo was not run\n"));
}

}  // namespace
}  // namespace gpuscope::testing
