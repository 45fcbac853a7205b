#include <dlfcn.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

bool MachineHasDriver() { return dlopen("libcuda.so.1", RTLD_LAZY) != nullptr; }

class Startup : public ::testing::Test {
 protected:
  // Expects one warning, the line about the files, and a trace that has the scopes and the reason.
  void ExpectScopesOnly(const Outcome& run, const std::string& reason) {
    EXPECT_THAT(Lines(run.err),
                ElementsAre(AllOf(HasSubstr(reason), HasSubstr("recording scopes only")),
                            StartsWith("gpuscope: wrote")));
    const model::Trace trace = sandbox_.LoadOnlyTrace();
    EXPECT_THAT(trace.records.scopes, SizeIs(8));
    EXPECT_THAT(trace.records.operations, IsEmpty());
    EXPECT_THAT(trace.state.cupti().problem(), HasSubstr(reason));
    EXPECT_THAT(sandbox_.Gpuscope({"report", "."}).out, HasSubstr("GPU work is missing"));
  }

  Sandbox sandbox_;
};

TEST_F(Startup, SwitchedOffItAddsNoMemoryThreadFileVariableOrCupti) {
  const Outcome off = sandbox_.Run(
      CudaScenario("changing_names", {kSanitized ? "1000000" : "100000000"}), OnSimulator());
  ASSERT_EQ(off.exit_status, 0) << off.err;
  EXPECT_LT(std::stoi(off.out), 512) << "KiB of growth";
  EXPECT_EQ(off.err, "");
  EXPECT_THAT(sandbox_.Files(""), IsEmpty());
  EXPECT_EQ(sandbox_.SimulatorLog().back()["cupti_calls"], 0);

  const Outcome on = sandbox_.Trace(CudaScenario("changing_names", {"10"}), OnSimulator());
  for (const char* sign : {"gpuscope-flush", "gpuscope-cupti", "libcupti", "INJECTION64_PATH"}) {
    EXPECT_THAT(off.out, Not(HasSubstr(sign)));
    EXPECT_THAT(on.out, HasSubstr(sign));
  }
}

TEST_F(Startup, WithNoDriverItWarnsOnceAndRecordsScopes) {
  if (MachineHasDriver()) GTEST_SKIP() << "this machine has a driver";
  ExpectScopesOnly(
      sandbox_.Trace(HostScenario("nested"), {{"GPUSCOPE_CUPTI", GPUSCOPE_REAL_CUPTI}}),
      "no CUDA driver");
}

TEST_F(Startup, WithTheRealCuptiAndADriverThatDoesNotWorkItWarnsOnceAndRecordsScopes) {
  ExpectScopesOnly(sandbox_.Trace(HostScenario("nested"),
                                  {{"GPUSCOPE_CUPTI", GPUSCOPE_REAL_CUPTI},
                                   {"LD_LIBRARY_PATH", Built("tests/driver_without_gpu")},
                                   {"ASAN_OPTIONS", "detect_leaks=0"},  // NVIDIA's own
                                   {"CUDA_INJECTION64_PATH", "none"}}),
                   "cuptiSubscribe in libcupti.so.13");
}

TEST_F(Startup, WithNoCuptiItWarnsOnceAndRecordsScopes) {
  ExpectScopesOnly(sandbox_.Trace(CudaScenario("launches", {"7"}),
                                  OnSimulator({{"GPUSCOPE_CUPTI", "/no/libcupti.so"}})),
                   "no CUPTI");
}

TEST_F(Startup, ABadSwitchGetsOneLineAndTheHostRunsOn) {
  const Outcome run = sandbox_.Trace(HostScenario("nested"), {{"GPUSCOPE", "maybe\x1B"}});
  EXPECT_THAT(Lines(run.err),
              ElementsAre(AllOf(HasSubstr("GPUSCOPE=\"maybe\\x1b\""), HasSubstr("manual"))));
  EXPECT_THAT(run.out, StartsWith("line"));
  EXPECT_THAT(sandbox_.Files(""), IsEmpty());
}

TEST_F(Startup, ABadBudgetGetsOneLineAndRecordingGoesOn) {
  const Outcome run =
      sandbox_.Trace(HostScenario("nested"), {{"GPUSCOPE", " Yes "}, {"GPUSCOPE_MEMORY", "lots"}});
  EXPECT_THAT(Lines(run.err), Contains(HasSubstr("GPUSCOPE_MEMORY")).Times(1));
  EXPECT_THAT(sandbox_.LoadOnlyTrace().records.scopes, SizeIs(8));
}

TEST_F(Startup, TheOutputFolderIsCreatedAndJsonCanBeLeftOut) {
  sandbox_.Trace(HostScenario("nested"),
                 {{"GPUSCOPE_OUTPUT", "new/a b/"}, {"GPUSCOPE_FORMAT", "PB"}});
  const std::filesystem::directory_iterator folder(sandbox_.folder() / "new/a b");
  const std::vector<std::filesystem::path> files(begin(folder), end(folder));
  ASSERT_THAT(files, SizeIs(1));
  EXPECT_EQ(files[0].extension(), ".pb");
}

TEST_F(Startup, AnOutputFolderThatCannotBeMadeGetsOneLineThatNamesIt) {
  WriteFile(sandbox_.folder() / "file", "text");
  const Outcome run = sandbox_.Trace(HostScenario("nested"), {{"GPUSCOPE_OUTPUT", "file/below"}});
  EXPECT_THAT(Lines(run.err),
              Contains(AllOf(HasSubstr("file/below"), HasSubstr("GPUSCOPE_OUTPUT"))).Times(1));
}

}  // namespace
}  // namespace gpuscope::testing
