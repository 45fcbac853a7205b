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
  for (std::atomic<const char*>& slot : warned_calls_) {
    const char* warned = nullptr;
    if (slot.compare_exchange_strong(warned, call)) {
      return base::Notice(absl::StrCat(Describe(result, call), "; ", outcome));
    }
    if (absl::string_view(warned) == call) return;
  }
}

void CuptiProblems::Report(const std::string& problem, absl::string_view outcome) {
  if (reported_.exchange(true)) return;
  first_ = problem;
  has_first_ = true;
  base::Notice(absl::StrCat(problem, "; ", outcome));
}

std::string CuptiProblems::first() const { return has_first_ ? first_ : ""; }

}  // namespace gpuscope::runtime
