#include "tools/doctor/self_test.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "tools/doctor/trace_checks.h"

namespace gpuscope::doctor {
namespace {

using absl::StrCat;

Checks RecordAndCheck(const Prober& prober, int device_count, const std::string& name,
                      const Variables& changes) {
  const absl::StatusOr<model::Trace> trace = prober.Record("known-work", name, changes);
  if (trace.ok()) return CheckKnownWork(*trace, device_count);
  return {Failed("trace", std::string(trace.status().message()),
                 StrCat("check that other CUDA programs run on every device, and that the disk has "
                        "room; then ",
                        kReportIt))};
}

// As a user starts a program that links the library: with GPUSCOPE=1 and nothing more.
Check CheckLinkedStart(const Prober& prober, int device_count) {
  const std::string remedy = StrCat("run programs under `gpuscope record`, or export ",
                                    base::kCudaInjectionVariable, "=", prober.library);
  // Asked directly: by luck, the library may notice CUDA in time to record the known work.
  if (absl::NullSafeStringView(getenv(base::kCudaInjectionVariable)).empty() &&
      !prober.Run({"injection"}).facts.value("honoured", true)) {
    return Failed("linked",
                  "the driver ignores an injection path set inside the process, so GPUSCOPE=1 "
                  "alone misses a program's first GPU work",
                  remedy);
  }
  for (const Check& check : RecordAndCheck(prober, device_count, "linked", {})) {
    if (check.result == Result::kFailed)
      return Failed("linked", StrCat("with GPUSCOPE=1 alone: ", check.detail), remedy);
  }
  return Passed("linked", "GPUSCOPE=1 alone gives the same trace as `gpuscope record`");
}

}  // namespace

Checks RunSelfTest(const Prober& prober, int device_count) {
  Checks checks = RecordAndCheck(prober, device_count, "injected",
                                 {{base::kCudaInjectionVariable, prober.library}});
  if (!AnyFailed(checks)) checks.push_back(CheckLinkedStart(prober, device_count));
  return checks;
}

}  // namespace gpuscope::doctor
