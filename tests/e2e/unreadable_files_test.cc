#include <gmock/gmock.h>
#include <sys/stat.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "support/random_chunk.h"
#include "support/sample_kineto.h"
#include "support/sandbox.h"

namespace gpuscope::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;

class UnreadableFiles : public ::testing::Test {
 protected:
  UnreadableFiles() {
    Put("old/model/good.json", kSampleKineto);
    Put("new/model/good.json", kSampleKineto);
  }

  fs::path Put(const std::string& name, const std::string& bytes) {
    fs::path path = sandbox_.folder() / name;
    fs::create_directories(path.parent_path());
    WriteFile(path, bytes);
    return path;
  }

  // Expects the only other file in new/model to be named and counted, and then removes it.
  void ExpectLoss(const std::string& name, const std::string& cause) {
    SCOPED_TRACE(name);
    const json report = sandbox_.Report("new/model");
    EXPECT_THAT(report["processes"], SizeIs(1));
    EXPECT_EQ(report["complete"], false);
    EXPECT_EQ(report["losses"].at(0)["reason"], "unreadable_file");
    EXPECT_EQ(report["losses"].at(0)["count"], 1);
    EXPECT_EQ(report["unreadable_files"].at(0)["file"], "new/model/" + name);
    EXPECT_THAT(report["unreadable_files"].at(0)["error"].get<std::string>(), HasSubstr(cause));
    fs::remove(sandbox_.folder() / "new/model" / name);
  }

  void ExpectError(const Command& arguments, const std::string& cause) {
    const Outcome run = sandbox_.Gpuscope(arguments);
    EXPECT_EQ(run.exit_status, 2);
    EXPECT_THAT(Lines(run.err), ElementsAre(HasSubstr(cause)));
  }

  Sandbox sandbox_;
};

TEST_F(UnreadableFiles, EachKindOfTraceCanBeEmptyGarbageOrADanglingLink) {
  for (const std::string name :
       {"a.gpuscope.pb", "z.gpuscope.pb.gz", "a.json", "z.json.gz", "a.sqlite"}) {
    const fs::path path = Put("new/model/" + name, "");
    ExpectLoss(name, "empty");
    Put(path, "\x01 garbage");
    ExpectLoss(name, "not a gpuscope trace");
    fs::create_symlink("absent", path);
    ExpectLoss(name, "cannot open");
  }
}

TEST_F(UnreadableFiles, WhatIsLeftOfATraceIsALoss) {
  const struct {
    std::string name, bytes, cause;
  } cases[] = {{"a.json", "{", "cut short"},
               {"a.json", R"({"schemaVersion": 1, "devi)", "cut short"},
               {"a.json", R"({"deviceProperties": [],)", "cut short"},
               {"a.json", R"([{"ph": "M", "name": "process_name"},)", "cut short"},
               {"a.json", "{\x01\x02}", "malformed"},
               {"a.gz", "\x1F\x8B\x08", "cut short"},
               {"a.sqlite", std::string("SQLite format 3\0\x10", 17), "SQLite"},
               {"a.nsys-rep", "NVIDIA Tegra Profiler Report", "nsys export"},
               {"a.gpuscope.pb", RandomTraceFile(1, 1, 5).substr(0, 40), "no intact chunk"}};
  for (const auto& [name, bytes, cause] : cases) {
    Put("new/model/" + name, bytes);
    ExpectLoss(name, cause);
  }
  ASSERT_EQ(mkfifo((sandbox_.folder() / "new/model/a.gpuscope.pb").c_str(), 0600), 0);
  ExpectLoss("a.gpuscope.pb", "not a regular file");
}

TEST_F(UnreadableFiles, OtherFilesAndTheCommandsOwnOutputAreNoLoss) {
  Put("new/model/metrics.json", "{\"loss\": NaN}\n{\"loss\": 1}\n");
  Put("new/model/vocabulary.json", "[\"" + std::string(100'000, 'x') + "\"]");
  Put("new/model/weights.pb", "\x01 weights");
  Put("new/model/empty.log", "");
  fs::create_symlink("absent", sandbox_.folder() / "new/model/latest");
  const Outcome run = sandbox_.Run(
      {"sh", "-c", R"("$0" report new/model --json > new/model/out.json)", Built("bin/gpuscope")});
  EXPECT_EQ(run.err, "");
  EXPECT_EQ(ReadJson(sandbox_.folder() / "new/model/out.json")["complete"], true);
  Put("new/model/out.json", "");
  EXPECT_EQ(sandbox_.Gpuscope({"export", "new/model", "-o", "new/model/out.json"}).err, "");
}

TEST_F(UnreadableFiles, EveryOutputNamesTheFile) {
  Put("new/model/bad.gpuscope.pb", "");
  for (const Command& command : {Command{"report", "new/model"},
                                 {"report", "new/model", "--to", "1h"},
                                 {"report", "new/model", "--html", "-"},
                                 {"diff", "old/model", "new/model"},
                                 {"diff", "new/model", "old/model", "--json"},
                                 {"diff", "old/model", "new/model", "--html", "-"},
                                 {"diff", "--suite", "old", "new"}}) {
    const Outcome run = sandbox_.Gpuscope(command);
    EXPECT_EQ(run.exit_status, 0) << run.err;
    EXPECT_THAT(run.out, HasSubstr("unreadable_file"));
    EXPECT_THAT(run.out, HasSubstr("new/model/bad.gpuscope.pb: the file is empty"));
  }
  for (const char* output : {"out.json", "out.pftrace", "out.sqlite"}) {
    const Outcome run = sandbox_.Gpuscope({"export", "new/model", "-o", output});
    EXPECT_EQ(run.exit_status, 0);
    EXPECT_EQ(run.err, "gpuscope: passed over new/model/bad.gpuscope.pb: the file is empty\n");
    EXPECT_THAT(ReadFile(sandbox_.folder() / output), HasSubstr("unreadable_file"));
  }
}

TEST_F(UnreadableFiles, AGateDoesNotPass) {
  const auto gate = [&](Command arguments) {
    arguments.insert(arguments.begin(), {"diff", "--fail-above", "10%"});
    return sandbox_.Gpuscope(arguments).exit_status;
  };
  EXPECT_EQ(gate({"--suite", "old", "new"}), 0);
  const fs::path bad = Put("new/model/bad.json", "");
  EXPECT_EQ(gate({"old/model", "new/model"}), 2);
  EXPECT_EQ(gate({"new/model", "old/model"}), 2);
  EXPECT_EQ(gate({"--suite", "old", "new"}), 2);
  sandbox_.Gpuscope({"export", "new/model", "-o", "merged.json"});
  EXPECT_EQ(gate({"merged.json", "merged.json"}), 2);
  fs::remove(bad);
  Put("old/linked/good.json", kSampleKineto);
  fs::create_symlink("absent", sandbox_.folder() / "new/linked");
  EXPECT_EQ(gate({"--suite", "old", "new"}), 2);
}

TEST_F(UnreadableFiles, AFileThatIsPartlyReadIsNamed) {
  const std::string whole = kSampleKineto;
  Put("new/model/cut.json", whole.substr(0, whole.rfind("\"ph\"")));
  EXPECT_EQ(sandbox_.Report("new/model")["losses"].at(0)["files"],
            json::array({"new/model/cut.json"}));
  EXPECT_THAT(sandbox_.Gpuscope({"report", "new/model"}).out, HasSubstr("in new/model/cut.json\n"));
  EXPECT_THAT(sandbox_.Gpuscope({"diff", "old/model", "new/model", "--fail-above", "900%"}).err,
              HasSubstr("new/model/cut.json is incomplete: cut_short"));
}

TEST_F(UnreadableFiles, ANamedFileOrAFolderWithNothingReadableIsAnError) {
  Put("new/model/bad.json", "");
  ExpectError({"report", "new/model/bad.json"}, "bad.json: the file is empty");
  ExpectError({"report", "new/model", "new/model/bad.json"}, "bad.json: the file is empty");
  EXPECT_EQ(sandbox_.Gpuscope({"report", "new/model/good.json", "new/model"}).exit_status, 0);
  Put("broken/a.gpuscope.pb", "");
  ExpectError({"report", "old/model", "broken"}, "a.gpuscope.pb: the file is empty");
  Put("broken/b.json", "");
  ExpectError({"export", "broken", "-o", "out.json"},
              "none of its 2 traces can be read; broken/a.gpuscope.pb: the file is empty");
}

}  // namespace
}  // namespace gpuscope::testing
