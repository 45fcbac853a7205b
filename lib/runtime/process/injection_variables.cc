#include "runtime/process/injection_variables.h"

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/injection.h"
#include "core/base/notice.h"
#include "runtime/os/own_threads.h"

namespace gpuscope::runtime {
namespace {

bool IsEmptyVariable(const char* variable) {
  return absl::NullSafeStringView(getenv(variable)).empty();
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
  if (IsOnlyThread()) {
    if (sets_cuda) setenv(base::kCudaInjectionVariable, path.c_str(), /*replace=*/1);
    if (sets_nvtx) setenv(base::kNvtxInjectionVariable, path.c_str(), /*replace=*/1);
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
