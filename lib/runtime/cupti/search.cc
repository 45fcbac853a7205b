#include "runtime/cupti/search.h"

#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gpuscope::runtime {
namespace {

namespace fs = std::filesystem;
using absl::StrCat;

// The highest version first: python3.12 before python3.9.
std::vector<std::string> EntriesStartingWith(const std::string& folder, absl::string_view prefix) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (absl::StartsWith(entry->path().filename().string(), prefix)) paths.push_back(entry->path());
  }
  absl::c_sort(paths, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) > 0;
  });
  return paths;
}

class Searcher {
 public:
  explicit Searcher(int major) : major_(major) {}

  void BesideRuntime(const std::string& runtime) {
    const std::string folder = fs::path(runtime).parent_path();
    if (folder.empty()) return;
    search_.places.push_back(folder);
    // A Python package's neighbour; then the toolkit, from lib64 and from targets/*/lib.
    for (const char* subfolder :
         {"", "/../../cuda_cupti/lib", "/../extras/CUPTI/lib64", "/../../../extras/CUPTI/lib64"}) {
      Try(folder + subfolder);
    }
  }

  // A wheel has this library in site-packages/gpuscope/lib.
  void BesidePythonPackage(const std::string& library) {
    const fs::path package = fs::path(library).parent_path().parent_path();
    if (package.filename() != "gpuscope") return;
    search_.places.push_back(package.parent_path());
    InPackages(package.parent_path());
  }

  // A toolkit, a conda or Python environment, or several of those at once.
  void Under(const std::string& root) {
    if (root.empty() || absl::c_linear_search(search_.places, root)) return;
    search_.places.push_back(root);
    for (const char* subfolder : {"/lib64", "/lib", "/extras/CUPTI/lib64"}) Try(root + subfolder);
    for (const std::string& target : EntriesStartingWith(root + "/targets", ""))
      Try(target + "/lib");
    for (const char* libraries : {"/lib", "/lib64"}) {
      for (const std::string& python : EntriesStartingWith(root + libraries, "python3")) {
        InPackages(python + "/site-packages");
        InPackages(python + "/dist-packages");
      }
    }
  }

  CuptiSearch Finish() && { return std::move(search_); }

 private:
  void InPackages(const std::string& folder) {
    Try(StrCat(folder, "/nvidia/cu", major_, "/lib"));
    Try(folder + "/nvidia/cuda_cupti/lib");
  }

  void Try(const std::string& folder) {
    std::string file = StrCat(folder, "/libcupti.so.", major_);
    std::error_code ignored;
    if (fs::exists(file, ignored)) search_.files.push_back(std::move(file));
  }

  const int major_;
  CuptiSearch search_;
};

}  // namespace

CuptiSearch SearchForCupti(int major, const std::string& runtime, const std::string& library,
                           const base::Environment& environment, const std::string& system_root) {
  Searcher searcher(major);
  searcher.BesideRuntime(runtime);
  searcher.BesidePythonPackage(library);
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"}) {
    searcher.Under(base::ReadPath(environment, variable));
  }
  const std::string local = system_root + "/usr/local";
  searcher.Under(local + "/cuda");
  for (const std::string& toolkit : EntriesStartingWith(local, StrCat("cuda-", major))) {
    searcher.Under(toolkit);
  }
  searcher.Under(system_root + "/opt/cuda");
  // Where pip installs outside an environment: for one user, and for all.
  const std::string user_base = base::ReadPath(environment, "PYTHONUSERBASE");
  const std::string home = base::ReadPath(environment, "HOME");
  searcher.Under(!user_base.empty() || home.empty() ? user_base : home + "/.local");
  searcher.Under(local);
  return std::move(searcher).Finish();
}

}  // namespace gpuscope::runtime
