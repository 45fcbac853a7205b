// The library finds a CUPTI that is not on the loader's path, or says where it looked.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

TEST(CuptiSearch, LoadsOneFromAnEnvironmentOrNamesThePlacesAndTheSetting) {
  if (dlopen("libcupti.so.12", RTLD_LAZY) != nullptr) GTEST_SKIP() << "this machine has CUPTI 12";
  Sandbox sandbox;
  const fs::path environment = sandbox.folder() / "my [venv]";
  const fs::path packaged = environment / "lib/python3.12/site-packages/nvidia/cuda_cupti/lib";
  fs::create_directories(packaged);
  // With a CUDA 12 driver, the simulator's own CUPTI 13 is passed over.
  const Environment settings = OnSimulator({{"VIRTUAL_ENV", environment},
                                            {"GPUSCOPE_SIM_DRIVER_VERSION", "12080"},
                                            {"CUDA_INJECTION64_PATH", "none"}});
  const Command command = CudaScenario("launches", {"3"});

  WriteFile(packaged / "libcupti.so.12", "damaged");
  const std::string said = sandbox.Trace(command, settings).err;
  // A toolkit of this machine's may stand in.
  if (sandbox.LoadOnlyTrace().state.cupti().soname().empty()) {
    EXPECT_THAT(
        said,
        AllOf(HasSubstr("no CUPTI 12 on the loader's path or under " + environment.string() + ", "),
              HasSubstr("/usr/local/cuda, "), HasSubstr("libcupti.so.12: file too short"),
              HasSubstr("set GPUSCOPE_CUPTI")));
  }

  fs::remove(sandbox.Files(".gpuscope.pb").at(0));
  fs::copy(Built("sim/cupti-12.8/libcupti.so.12"), packaged, fs::copy_options::overwrite_existing);
  sandbox.Trace(command, settings);
  const model::Trace trace = sandbox.LoadOnlyTrace();
  EXPECT_EQ(trace.state.cupti().version(), 26U);
  EXPECT_EQ(OperationCounts(trace), (Counts{{"all/one: spin", 3}}));
}

}  // namespace
}  // namespace gpuscope::testing
