// Enables GPUSCOPE_HARDWARE_TRACE, with which the GPU times its own kernels. It cannot be switched
// off again.
#pragma once

#include <atomic>

#include "absl/strings/str_cat.h"
#include "core/base/notice.h"
#include "core/cuda_api/cupti_versions.h"
#include "runtime/cupti/library.h"

namespace gpuscope::runtime {

// Thread-safe. Enabling is tried once, and the outcome is printed in one line.
class HardwareTrace {
 public:
  explicit HardwareTrace(bool wanted) : undecided_(wanted) {}

  // Call as the driver finishes initializing: the one moment that suits every CUPTI release.
  void Enable(const CuptiLibrary& cupti) {
    if (!undecided_.exchange(false)) return;
    if (cuda_api::kHardwareTraceDefect.Affects(cupti.version)) {
      return PrintWhyOff(cuda_api::kHardwareTraceDefect.message);
    }
    if (cupti.enable_hardware_trace == nullptr) return PrintWhyOff("this CUPTI lacks it");
    if (const CUptiResult result = cupti.enable_hardware_trace(1); result != CUPTI_SUCCESS) {
      return PrintWhyOff(absl::StrCat("cuptiActivityEnableHWTrace gave ", cupti.Describe(result)));
    }
    on_ = true;
    base::Notice("hardware tracing is on");
  }

  // Call once that moment has passed. Does nothing if Enable came first.
  void NoteTooLate() {
    if (undecided_.exchange(false)) PrintWhyOff("CUPTI was attached after the driver had started");
  }

  bool on() const { return on_; }

 private:
  static void PrintWhyOff(absl::string_view why) {
    base::Notice(absl::StrCat("no hardware tracing: ", why, "; timing kernels in software"));
  }

  std::atomic<bool> undecided_;
  std::atomic<bool> on_{false};
};

}  // namespace gpuscope::runtime
