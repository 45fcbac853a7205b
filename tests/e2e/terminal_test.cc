// The program on a terminal, and in a pipeline.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "support/sandbox.h"

namespace gpuscope::testing {
namespace {

using absl::StrCat;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

constexpr char kLongName[] = "a_scope_whose_name_goes_on_for_far_longer_than_the_usual_column_has";

std::string WithoutColour(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\x1B[1m", ""},
                                    {"\x1B[1;31m", ""},
                                    {"\x1B[1;32m", ""},
                                    {"\x1B[1;33m", ""},
                                    {"\x1B[0m", ""}});
}

class Terminal : public ::testing::Test {
 protected:
  Terminal() {
    WriteRun("fast.json", "step", 100);
    WriteRun("slow.json", "step", 200);
  }

  // Twenty steps of one kernel, with the GPU idle for most of each.
  void WriteRun(const std::string& file, const std::string& scope, int step_us) {
    json events;
    for (int i = 0; i < 20; ++i) {
      const auto add = [&](const char* category, const std::string& name, int at_us, int for_us) {
        events.push_back({{"ph", "X"},
                          {"pid", 9},
                          {"tid", 9},
                          {"cat", category},
                          {"name", name},
                          {"ts", (i + 1) * step_us * 10 + at_us},
                          {"dur", for_us},
                          {"args", {{"correlation", i + 1}}}});
      };
      add("user_annotation", scope, 0, step_us * 10 - 1);
      add("cuda_runtime", "cudaLaunchKernel", 1, 2);
      add("kernel", scope, 5, step_us);
    }
    WriteFile(sandbox_.folder() / file, json{{"traceEvents", events}}.dump());
  }

  Outcome Bash(const std::string& line, Environment settings = {}) {
    settings["PATH"] = Built("bin") + ":/usr/bin:/bin";
    return sandbox_.Run({"bash", "-c", line}, settings);
  }

  // What a pseudo-terminal shows of stdout and stderr.
  std::string Screen(const std::string& line, Environment settings = {}, int columns = 100) {
    settings.emplace("TERM", "xterm");
    settings["LINE"] = StrCat("stty -onlcr cols ", columns, "; ", line);
    return Bash(R"(script --quiet --command "$LINE" /dev/null)", settings).out;
  }

  Sandbox sandbox_;
};

TEST_F(Terminal, ColourMarksHeadingsKindsVerdictsAndErrorsAndChangesNothingElse) {
  for (const auto& [line, painted] :
       Environment{{"report slow.json", "\x1B[1mFindings\x1B[0m\n  1. \x1B[1;33mhost_gap\x1B[0m "},
                   {"diff fast.json slow.json", "\x1B[1;31mslower: "},
                   {"diff slow.json fast.json", "\x1B[1;32mfaster: "},
                   {"report absent", "\x1B[1;31mgpuscope:\x1B[0m absent"},
                   {"report --help", "\x1B[1mExamples:\x1B[0m\n"}}) {
    const std::string screen = Screen("gpuscope " + line);
    EXPECT_THAT(screen, HasSubstr(painted));
    EXPECT_EQ(WithoutColour(screen), Bash(StrCat("gpuscope ", line, " 2>&1")).out);
  }
  EXPECT_THAT(Screen("gpuscope doctor", OnSimulator({{"GPUSCOPE_SIM_DEVICES", "0"}})),
              HasSubstr("\x1B[1;31mfailed"));
}

TEST_F(Terminal, ColourIsOnlyWhereItIsWanted) {
  const std::string both = "gpuscope report slow.json; gpuscope report absent";
  const auto plain = AllOf(HasSubstr("step"), Not(HasSubstr("\x1B")));
  const auto plain_report = AllOf(HasSubstr("Findings"), Not(HasSubstr("\x1B")));
  EXPECT_THAT(Screen(both, {{"NO_COLOR", "1"}}), plain_report);
  EXPECT_THAT(Screen(both, {{"TERM", "dumb"}}), plain_report);
  EXPECT_THAT(Screen(both, {{"NO_COLOR", ""}}), HasSubstr("\x1B"));
  EXPECT_THAT(Screen("gpuscope report slow.json | cat"), plain_report);
  EXPECT_THAT(Screen("gpuscope --color=never report slow.json"), plain_report);
  EXPECT_THAT(Screen("gpuscope report step.xml 2>log; cat log"), plain);
  EXPECT_THAT(Bash("gpuscope report slow.json --color Always").out, HasSubstr("\x1B"));
  for (const char* line : {"report slow.json --json", "diff fast.json slow.json --json",
                           "diff fast.json slow.json --markdown", "export slow.json -o -"}) {
    EXPECT_THAT(Screen(StrCat("gpuscope --color=always ", line)), plain);
  }
}

TEST_F(Terminal, NamesCannotBringEscapesOfTheirOwn) {
  WriteRun("hostile.json", "a\x1B[2J\x1B]0;title\a\xC2\x9Bz", 200);
  for (const char* line : {"report hostile.json", "diff fast.json hostile.json",
                           "report hostile.json --step 'a[2J]0;title\a\xC2\x9Bz'"}) {
    EXPECT_THAT(WithoutColour(Screen(StrCat("gpuscope ", line))),
                AllOf(HasSubstr("a\\x1b[2J"), Not(ContainsRegex("\x1B|\a|\xC2\x9B"))));
  }
}

TEST_F(Terminal, TablesTakeItsWidth) {
  WriteRun("long.json", kLongName, 200);
  const std::string row = StrCat("\n  ", kLongName, " +20 ");
  const std::string line = "gpuscope report long.json --color never";
  EXPECT_THAT(Screen(line, {}, 100), Not(ContainsRegex(row)));
  EXPECT_THAT(Screen(line, {}, 160), ContainsRegex(StrCat("\nScopes[^\n]*", row)));
  EXPECT_THAT(Lines(Screen(line, {}, 80)), Each(SizeIs(Le(80U))));
  EXPECT_THAT(Lines(Screen("gpuscope --color never help diff", {}, 80)), Each(SizeIs(Le(80U))));
  EXPECT_EQ(Screen(line, {}, 0), Bash(line).out);
}

TEST_F(Terminal, AClosedPipeIsQuietAndKeepsTheExitStatus) {
  // Once it has ended, nothing reads descriptor 3.
  const std::string closed = "exec 3> >(:); wait $!; export TMPDIR=.; ";
  for (const char* parent : {"", "trap '' PIPE; "}) {
    const auto run = [&](const char* line, const Environment& settings = {}) {
      return Bash(StrCat(closed, parent, "gpuscope ", line, " >&3"), settings);
    };
    for (const char* line :
         {"--help", "--version", "help diff", "completion zsh", "report slow.json",
          "report slow.json --json", "diff fast.json slow.json", "export slow.json -o -",
          "export slow.json -o - --format perfetto", "export slow.json -o - --format sqlite"}) {
      const Outcome outcome = run(line);
      EXPECT_EQ(outcome.exit_status, 0) << parent << line;
      EXPECT_EQ(outcome.err, "") << parent << line;
    }
    const Outcome gate = run("diff fast.json slow.json --fail-above 10%");
    EXPECT_EQ(gate.exit_status, 1);
    EXPECT_THAT(Lines(gate.err), Each(HasSubstr("over the limit")));
    EXPECT_EQ(run("report absent 2>&3").exit_status, 2);
    for (const char* line : {"doctor", "doctor --json"}) {
      const Outcome doctor = run(line, OnSimulator({{"GPUSCOPE_SIM_DEVICES", "0"}}));
      EXPECT_EQ(doctor.exit_status, 1);
      EXPECT_THAT(doctor.err, Not(HasSubstr("Broken pipe")));
    }
    EXPECT_THAT(sandbox_.Files(""), SizeIs(2));
  }
  EXPECT_THAT(Bash("gpuscope report slow.json >/dev/full").err,
              StartsWith("gpuscope: cannot write to stdout: No space"));
}

TEST_F(Terminal, ARecordedProgramGetsTheSignalsThatItWouldHaveHad) {
  for (const char* parent : {"", "trap '' PIPE; "}) {
    EXPECT_EQ(Bash(StrCat(parent, "gpuscope record grep SigIgn /proc/self/status")).out,
              Bash(StrCat(parent, "grep SigIgn /proc/self/status")).out);
  }
}

}  // namespace
}  // namespace gpuscope::testing
