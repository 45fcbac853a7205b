#include "runtime/cupti/problems.h"

#include "absl/strings/str_cat.h"
#include "core/base/notice.h"

namespace gpuscope::runtime {

std::string CuptiProblems::Describe(CUptiResult result, absl::string_view call) const {
  return absl::StrCat(call, " in ", cupti_.soname, " gave ", cupti_.Describe(result));
}

absl::Status CuptiProblems::Require(CUptiResult result, absl::string_view call) const {
  if (result == CUPTI_SUCCESS) return absl::OkStatus();
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    return absl::UnavailableError("another profiler or debugger holds CUPTI in this process");
  }
  return absl::UnavailableError(absl::StrCat("CUPTI is unavailable: ", Describe(result, call)));
}

bool CuptiProblems::CountIfFailed(CUptiResult result, absl::string_view call) {
  if (result == CUPTI_SUCCESS) return false;
  losses_.Add(base::Loss::kCuptiFailed);
  Report(Describe(result, call), "some GPU work is not recorded");
  return true;
}

void CuptiProblems::Warn(CUptiResult result, const char* call, const char* outcome) {
  {
    const std::lock_guard lock(mutex_);
    if (!warned_calls_.insert(call).second) return;
  }
  base::Notice(absl::StrCat(Describe(result, call), "; ", outcome));
}

void CuptiProblems::Report(const std::string& problem, absl::string_view outcome) {
  {
    const std::lock_guard lock(mutex_);
    if (!first_.empty()) return;
    first_ = problem;
  }
  base::Notice(absl::StrCat(problem, "; ", outcome));
}

std::string CuptiProblems::first() const {
  const std::lock_guard lock(mutex_);
  return first_;
}

}  // namespace gpuscope::runtime
