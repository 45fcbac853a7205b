#include <gmock/gmock.h>

#include "runtime/cupti/search.h"
#include "support/sandbox.h"

namespace gpuscope::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class CuptiPlaces : public ::testing::Test {
 protected:
  void Put(const std::string& folder, int major) {
    fs::create_directories(root_ + folder);
    WriteFile(root_ + folder + "/libcupti.so." + std::to_string(major), "");
  }

  // The folders that hold what it found, from the root.
  std::vector<std::string> Search(int major, const std::string& runtime = "") {
    if (!runtime.empty()) fs::create_directories(root_ + runtime);
    const auto environment = [&](const char* name) {
      const auto found = variables_.find(name);
      return found == variables_.end() ? nullptr : found->second.c_str();
    };
    std::vector<std::string> folders =
        runtime::SearchForCupti(major, runtime.empty() ? "" : root_ + runtime + "/libcudart.so",
                                library_, environment, root_)
            .files;
    for (std::string& file : folders)
      file = fs::canonical(file).parent_path().string().substr(root_.size());
    return folders;
  }

  Sandbox sandbox_;
  const std::string root_ = fs::canonical(sandbox_.folder());
  std::string library_ = root_ + "/usr/lib/libgpuscope.so.1";
  Environment variables_ = {{"CUDA_HOME", " \"" + root_ + "/home cuda/\"\r"},
                            {"CUDA_PATH", root_ + "/path"},
                            {"CONDA_PREFIX", root_ + "/conda"},
                            {"VIRTUAL_ENV", root_ + "/venv"},
                            {"HOME", root_ + "/me"}};
};

TEST_F(CuptiPlaces, EachUsualPlaceIsSearchedForTheReleaseThatIsWanted) {
  const std::pair<std::string, int> places[] = {
      {"/home cuda/lib64", 13},
      {"/home cuda/extras/CUPTI/lib64", 12},
      {"/path/extras/CUPTI/lib64", 13},
      {"/path/targets/x86_64-linux/lib", 13},
      {"/usr/local/cuda/extras/CUPTI/lib64", 13},
      {"/usr/local/cuda-12.4/targets/x86_64-linux/lib", 12},
      {"/usr/local/cuda-13/lib64", 13},
      {"/opt/cuda/extras/CUPTI/lib64", 12},
      {"/conda/lib", 13},
      {"/conda/targets/x86_64-linux/lib", 12},
      {"/conda/lib/python3.11/site-packages/nvidia/cuda_cupti/lib", 12},
      {"/venv/lib/python3.12/site-packages/nvidia/cuda_cupti/lib", 12},
      {"/venv/lib64/python3.13t/site-packages/nvidia/cu13/lib", 13},
      {"/me/.local/lib/python3.10/site-packages/nvidia/cu13/lib", 13},
      {"/usr/local/lib/python3.10/dist-packages/nvidia/cuda_cupti/lib", 12}};
  for (const auto& [folder, major] : places) {
    Put(folder, major);
    EXPECT_THAT(Search(major), ElementsAre(folder));
    EXPECT_THAT(Search(major == 12 ? 13 : 12), IsEmpty());
    fs::remove_all(root_ + folder);
  }
}

TEST_F(CuptiPlaces, TheOneThatCameWithTheLoadedRuntimeIsFirst) {
  Put("/venv/lib", 12);
  const std::pair<std::string, std::string> runtimes_and_cuptis[] = {
      {"/a/nvidia/cuda_runtime/lib", "/a/nvidia/cuda_cupti/lib"},
      {"/b/nvidia/cu13/lib", "/b/nvidia/cu13/lib"},
      {"/c/lib64", "/c/extras/CUPTI/lib64"},
      {"/d/targets/x86_64-linux/lib", "/d/extras/CUPTI/lib64"}};
  for (const auto& [runtime, cupti] : runtimes_and_cuptis) {
    Put(cupti, 12);
    EXPECT_THAT(Search(12, runtime), ElementsAre(cupti, "/venv/lib"));
  }
}

TEST_F(CuptiPlaces, NewerToolkitsComeFirstAndPythonUserBaseIsFollowed) {
  variables_["PYTHONUSERBASE"] = root_ + "/base";
  const std::string packaged = "/base/lib/python3.9/site-packages/nvidia/cuda_cupti/lib";
  for (const std::string& folder : {packaged, std::string("/usr/local/cuda-12.9/lib64"),
                                    std::string("/usr/local/cuda-12.10/lib64")})
    Put(folder, 12);
  EXPECT_THAT(Search(12),
              ElementsAre("/usr/local/cuda-12.10/lib64", "/usr/local/cuda-12.9/lib64", packaged));
}

}  // namespace
}  // namespace gpuscope::testing
