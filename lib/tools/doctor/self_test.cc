#include "tools/doctor/self_test.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "core/base/injection.h"
#include "tools/doctor/trace_checks.h"

namespace gpuscope::doctor {
namespace {

using absl::StrCat;

Checks RecordAndCheck(const ProbeRunner& runner, int device_count, const std::string& name,
                      const EnvironmentChanges& changes) {
  const absl::StatusOr<model::Trace> trace = runner.Record("known-work", name, changes);
  if (trace.ok()) return CheckKnownWork(*trace, device_count);
  return {Failed("trace", std::string(trace.status().message()),
                 StrCat("check that other CUDA programs run on every device, and that the disk has "
                        "room; then ",
                        kReportBugRemedy))};
}

// Starts the probe as a user starts a program that links the library: with only GPUSCOPE=1.
Check CheckLinkedStart(const ProbeRunner& runner, int device_count) {
  const std::string remedy = StrCat("run programs under `gpuscope record`, or export ",
                                    base::kCudaInjectionVariable, "=", runner.library);
  // Tests the injection directly, because the trace alone can pass by luck: the library may notice
  // CUDA just in time to record the known work.
  if (absl::NullSafeStringView(getenv(base::kCudaInjectionVariable)).empty() &&
      !runner.Run({"injection"}).facts.value("honoured", true)) {
    return Failed("linked",
                  "the driver ignores an injection path set inside the process, so GPUSCOPE=1 "
                  "alone misses a program's first GPU work",
                  remedy);
  }
  for (const Check& check : RecordAndCheck(runner, device_count, "linked", {})) {
    if (check.result == Result::kFailed)
      return Failed("linked", StrCat("with GPUSCOPE=1 alone: ", check.detail), remedy);
  }
  return Passed("linked", "GPUSCOPE=1 alone gives the same trace as `gpuscope record`");
}

}  // namespace

Checks RunSelfTest(const ProbeRunner& runner, int device_count) {
  Checks checks = RecordAndCheck(runner, device_count, "injected",
                                 {{base::kCudaInjectionVariable, runner.library}});
  if (!AnyFailed(checks)) checks.push_back(CheckLinkedStart(runner, device_count));
  return checks;
}

}  // namespace gpuscope::doctor
