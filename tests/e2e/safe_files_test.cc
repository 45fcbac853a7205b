#include <gmock/gmock.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

namespace fs = std::filesystem;

const Environment kInContainer = {{"GPUSCOPE", "manual"}, {"FAKE_PID", "1"}, {"RANK", "0"}};

TEST(SafeFiles, ProcessesWithOnePidRankAndFolderOverwriteNothing) {
  Sandbox sandbox;
  std::vector<pid_t> children(8);
  for (pid_t& child : children) child = sandbox.Start(HostScenario("windows"), kInContainer);
  for (const pid_t child : children) EXPECT_EQ(sandbox.Wait(child).exit_status, 0);
  const json report = sandbox.Report();
  EXPECT_EQ(report["complete"], true);
  EXPECT_THAT(report["processes"], SizeIs(16));
  EXPECT_EQ(RowWhere(report["scopes"], "path", "main")["count"], 16);
  EXPECT_THAT(sandbox.Files(".json"), AllOf(SizeIs(16), Each(HasSubstr(".1.rank0."))));
}

TEST(SafeFiles, OnlyTheOwnerCanReadThemWhateverTheUmask) {
  Sandbox sandbox;
  sandbox.Trace(HostScenario("becomes_a_daemon"));
  ASSERT_THAT(sandbox.Files(""), SizeIs(3));
  for (const std::string& file : sandbox.Files("")) {
    EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write)
        << file;
  }
}

TEST(SafeFiles, NothingIsWrittenThroughALinkAtAnyOfOurNames) {
  for (const char* suffix : {".gpuscope.pb", ".json", ".json.tmp"}) {
    for (const bool target_exists : {false, true}) {
      Sandbox sandbox;
      sandbox.Trace(HostScenario("thread_older_than_capture"), kInContainer);
      const std::string link =
          absl::StrReplaceAll(sandbox.Files(".json").at(0), {{".json", suffix}});
      for (const std::string& file : sandbox.Files("")) fs::remove(file);
      const fs::path target = sandbox.folder() / "../target";
      if (target_exists) WriteFile(target, "precious");
      fs::create_symlink(target, link);

      EXPECT_THAT(sandbox.Trace(HostScenario("thread_older_than_capture"), kInContainer).err,
                  HasSubstr("wrote 2 records"));
      EXPECT_EQ(fs::exists(target) ? ReadFile(target) : "absent",
                target_exists ? "precious" : "absent")
          << suffix;
      EXPECT_TRUE(fs::is_symlink(link));
    }
  }
}

TEST(SafeFiles, APrivilegedProgramIgnoresTheSettings) {
  if (kSanitized) GTEST_SKIP() << "sanitizers do not run in a privileged process";
  Sandbox sandbox;
  const std::string program = sandbox.folder() / "../privileged";
  fs::copy_file(Built("tests/host_scenarios"), program);
  if (chown(program.c_str(), -1, getgid() + 1) != 0) GTEST_SKIP() << "cannot make a setgid program";
  fs::permissions(program, fs::perms::set_gid, fs::perm_options::add);
  const Outcome run = sandbox.Trace({program, "says_if_privileged"});
  if (run.out == "0\n") GTEST_SKIP() << "this file system ignores setgid";
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(sandbox.Files(""), IsEmpty());
}

}  // namespace
}  // namespace gpuscope::testing
