// Checks what CUPTI's functions return, and says once what went wrong.
#pragma once

#include <array>
#include <atomic>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/base/loss.h"
#include "runtime/cupti/library.h"

namespace gpuscope::runtime {

// Thread-safe. `call` is the function's name.
class CuptiProblems {
 public:
  CuptiProblems(const CuptiLibrary& cupti, base::LossCounters& losses)
      : cupti_(cupti), losses_(losses) {}

  // For a call without which nothing can be traced.
  absl::Status Require(CUptiResult result, absl::string_view call) const;
  // For a call without which records are missing. A failure is counted as a loss, and reported.
  bool CountIfFailed(CUptiResult result, absl::string_view call);
  // For any other call. Each function's first failure prints a line that ends in `outcome`.
  bool WarnIfFailed(CUptiResult result, const char* call, const char* outcome) {
    if (result != CUPTI_SUCCESS) Warn(result, call, outcome);
    return result != CUPTI_SUCCESS;
  }

  // Says why GPU work is missing. The first reason is kept for the trace, and the rest dropped.
  void Report(const std::string& problem, absl::string_view outcome);
  std::string first() const;

 private:
  std::string Describe(CUptiResult result, absl::string_view call) const;
  void Warn(CUptiResult result, const char* call, const char* outcome);

  const CuptiLibrary& cupti_;
  base::LossCounters& losses_;
  // Nothing here takes a lock, which a thread that waits for memory could keep from a host thread.
  static constexpr size_t kMaxWarnedCalls = 32;  // more than the library uses
  std::array<std::atomic<const char*>, kMaxWarnedCalls> warned_calls_{};
  std::atomic<bool> reported_{false};
  std::atomic<bool> has_first_{false};  // publishes first_
  std::string first_;
};

}  // namespace gpuscope::runtime
