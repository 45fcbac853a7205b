#include "tools/doctor/machine.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "core/base/injection.h"
#include "core/base/settings.h"
#include "core/base/text.h"
#include "core/cuda_api/cupti_versions.h"

namespace gpuscope::doctor {
namespace {

using absl::StrCat;

// Values of CUresult.
constexpr int kNoDevice = 100;
constexpr int kDriverMismatch = 803;

constexpr int kMinDriverVersion = 12010;

std::string TextField(const Json& object, const char* key) { return object.value(key, ""); }

void CheckEnvironment(Checks& checks) {
  // ReadSettings reads the other variables only if GPUSCOPE is on, so an unset GPUSCOPE counts as
  // 1.
  const base::Settings settings = base::ReadSettings([](const char* name) -> const char* {
    const char* const value = getenv(name);
    return value == nullptr && absl::string_view(name) == "GPUSCOPE" ? "1" : value;
  });
  for (const std::string& problem : settings.problems)
    checks.push_back(Warned("settings", problem, "correct the variable, or unset it"));
  for (const char* variable : {base::kCudaInjectionVariable, base::kNvtxInjectionVariable}) {
    const absl::string_view path = base::OtherToolPath(variable);
    if (path.empty()) continue;
    checks.push_back(Warned("settings", StrCat(variable, " names another tool, ", path),
                            StrCat("unset ", variable, ", or use `gpuscope record`")));
  }
}

// `remedy` is for an ordinary error. A crash and a hang each have their own, whatever the step.
Check StepFailed(const std::string& name, const absl::Status& status, const std::string& remedy) {
  const std::string detail(status.message());
  if (absl::IsDeadlineExceeded(status)) {
    return Failed(name, detail,
                  "see whether nvidia-smi answers; on a slow or busy machine raise --timeout");
  }
  if (absl::IsAborted(status)) {
    return Failed(name, detail,
                  "check that libcuda.so.1 and CUPTI belong with the installed driver, and that "
                  "LD_PRELOAD and CUDA_INJECTION64_PATH load no other tool");
  }
  return Failed(name, detail, remedy);
}

Check CheckDriver(const Json& driver) {
  const int version = driver.value("version", 0);
  const std::string detail =
      StrCat("CUDA ", version / 1000, ".", version % 1000 / 10, ", ", TextField(driver, "library"));
  if (version >= kMinDriverVersion) return Passed("driver", detail);
  return Warned("driver", detail, "gpuscope is made for CUDA 12.1 and later; update the driver");
}

std::string RemedyForNoDevices(int cuda_error) {
  if (cuda_error == kDriverMismatch)
    return "libcuda.so.1 and the kernel module differ in version; reboot, or reinstall the driver";
  if (const char* list = getenv("CUDA_VISIBLE_DEVICES"); list != nullptr && cuda_error == kNoDevice)
    return StrCat("CUDA_VISIBLE_DEVICES is \"", list, "\"; unset it, or name a device that exists");
  return "check that nvidia-smi lists a GPU and that this user can open /dev/nvidia*; give a "
         "container its GPUs (docker run --gpus all)";
}

Check DescribeDevice(const Json& device) {
  return Passed("device",
                StrCat(device.value("index", 0), ": ", TextField(device, "name"), ", ",
                       base::FormatBytes(device.value("memory_bytes", uint64_t{0})), ", compute ",
                       device.value("compute_major", 0), ".", device.value("compute_minor", 0)));
}

Check CheckCupti(const Json& cupti) {
  const std::string detail =
      StrCat("version ", cupti.value("version", 0), ", ", TextField(cupti, "library"));
  if (cupti.value("tested", false)) return Passed("cupti", detail);
  return Warned("cupti", detail + ", is newer than any that this gpuscope was tested with",
                "update gpuscope, or point GPUSCOPE_CUPTI at an older libcupti.so");
}

// The probe emits its facts in the order of these tests, so the first missing fact shows which step
// failed.
void CheckProbeFacts(const ProbeResult& result, Machine& machine) {
  const Json& facts = result.facts;
  const auto add = [&](Check check) { machine.checks.push_back(std::move(check)); };
  const auto fail = [&](const std::string& name, const std::string& remedy) {
    add(StepFailed(name, result.status, remedy));
  };
  if (!facts.contains("started"))
    return fail("install", "install gpuscope again, with the folder gpuscope/ beside its library");
  if (!facts.contains("driver")) {
    return fail("driver",
                "install NVIDIA's driver, or give the container its GPUs (docker run --gpus all); "
                "keep the toolkit's stubs folder off LD_LIBRARY_PATH");
  }
  machine.driver = facts["driver"];
  add(CheckDriver(machine.driver));

  if (!facts.contains("devices"))
    return fail("device", RemedyForNoDevices(facts.value("cuda_error", 0)));
  machine.devices = facts["devices"];
  for (const Json& device : machine.devices) add(DescribeDevice(device));

  if (!facts.contains("cupti")) {
    return fail("cupti",
                "install CUPTI 12.1 or later, and no newer than the driver (the CUDA toolkit, or "
                "`pip install "
                "nvidia-cuda-cupti`), and set GPUSCOPE_CUPTI to the path of its libcupti.so");
  }
  machine.cupti = facts["cupti"];
  add(CheckCupti(machine.cupti));
  for (const cuda_api::CuptiDefect& defect : cuda_api::kLongTraceDefects) {
    if (!defect.Affects(machine.cupti.value("version", 0U))) continue;
    add(Warned("defect", defect.message,
               "short captures are safe; for flight mode, watch the process for a few hours, or "
               "use a later CUPTI"));
  }

  if (facts.contains("rival")) {
    const std::string name = TextField(facts, "rival");
    return add(Failed("rival", StrCat(name.empty() ? "another tool" : name, " holds CUPTI"),
                      "a process has room for one profiler; run outside Nsight, cuda-gdb and "
                      "compute-sanitizer, and check CUDA_INJECTION64_PATH and LD_PRELOAD"));
  }
  if (!result.status.ok()) {
    return fail("cupti",
                "this CUPTI cannot work with this driver; update the driver, or point "
                "GPUSCOPE_CUPTI at a CUPTI that is no newer than the driver's CUDA version");
  }
  add(Passed("rival", "no other profiler holds CUPTI"));
}

}  // namespace

Machine InspectMachine(const ProbeRunner& runner) {
  Machine machine;
  CheckEnvironment(machine.checks);
  CheckProbeFacts(runner.Run({"inspect"}), machine);
  return machine;
}

}  // namespace gpuscope::doctor
