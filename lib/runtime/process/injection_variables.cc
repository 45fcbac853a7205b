#include "runtime/process/injection_variables.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/injection.h"
#include "core/base/notice.h"
#include "runtime/os/own_threads.h"
#include "runtime/stacks/python/host_calls.h"

namespace gpuscope::runtime {
namespace {

bool IsEmptyVariable(const char* variable) {
  return absl::NullSafeStringView(getenv(variable)).empty();
}

// setenv may free the list that a getenv on another thread is reading. This leaves the old list be.
// It would lose to a setenv on another thread, but Python makes those only under the GIL.
void SetInNewList(const char* variable, const std::string& value) {
  const std::string prefix = absl::StrCat(variable, "=");
  auto& list = *new std::vector<char*>{strdup((prefix + value).c_str())};  // never freed
  if (list[0] == nullptr) return;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!absl::StartsWith(*entry, prefix)) list.push_back(*entry);
  }
  list.push_back(nullptr);
  __atomic_store_n(&environ, list.data(), __ATOMIC_RELEASE);
}

}  // namespace

void SetInjectionVariables(const std::string& library, base::Settings& settings) {
  std::error_code error;
  const std::string path = std::filesystem::canonical(library, error);
  if (error) return;
  const bool sets_cuda = IsEmptyVariable(base::kCudaInjectionVariable);
  // An empty path makes NVTX look in the program itself, so that is a value too.
  const bool sets_nvtx = getenv(base::kNvtxInjectionVariable) == nullptr &&
                         !settings.left_out.Has(base::Detail::kNvtx);
  if (const bool is_alone = IsOnlyThread(); is_alone || python::HoldsGil()) {
    const auto set = [&](const char* variable) {
      if (!is_alone) return SetInNewList(variable, path);
      setenv(variable, path.c_str(), /*replace=*/1);
    };
    if (sets_cuda) set(base::kCudaInjectionVariable);
    if (sets_nvtx) set(base::kNvtxInjectionVariable);
    return;
  }
  std::vector<absl::string_view> missing;
  if (sets_nvtx) {
    missing.emplace_back("NVTX ranges");
    settings.left_out.Add(base::Detail::kNvtx);
  }
  if (sets_cuda) missing.emplace_back("forked workers");
  if (missing.empty()) return;
  base::Notice(absl::StrCat("loaded after the program started threads, so ",
                            absl::StrJoin(missing, " and "),
                            " are not recorded; to get them, run it under `gpuscope record`"));
}

bool DriverWillCall() {
  return !IsEmptyVariable(base::kCudaInjectionVariable) &&
         base::OtherInjectionPath(base::kCudaInjectionVariable).empty();
}

}  // namespace gpuscope::runtime
