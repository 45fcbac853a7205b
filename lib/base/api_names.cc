#include "base/api_names.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gpuscope::base {

absl::string_view PlainCallName(absl::string_view name) {
  // A CUDA version has four digits or more; "_v2" is part of the name.
  if (const size_t suffix = name.rfind("_v"); suffix != name.npos) {
    const absl::string_view digits = name.substr(suffix + 2);
    if (digits.size() >= 4 && absl::c_all_of(digits, absl::ascii_isdigit)) {
      name = name.substr(0, suffix);
    }
  }
  absl::ConsumeSuffix(&name, "_ptsz");
  absl::ConsumeSuffix(&name, "_ptds");
  return name == "__cudaLaunchKernel" ? name.substr(2) : name;
}

bool IsPollingCall(absl::string_view name) { return absl::EndsWith(name, "Query"); }

// Getters are left out one by one, since most can be slow: they ask the kernel's driver, as
// cudaMemGetInfo and cudaGetDeviceProperties do, take a lock, or load a module on first use.
bool IsNoisyCall(absl::string_view name) {
  // By what follows "cuda" or "cu". Each reads a value that the process already has.
  constexpr absl::string_view kCheapGetters[] = {"GetLastError",
                                                 "PeekAtLastError",
                                                 "GetErrorName",
                                                 "GetErrorString",
                                                 "GetDevice",
                                                 "GetDeviceCount",
                                                 "GetDeviceFlags",
                                                 "DeviceGet",
                                                 "DeviceGetCount",
                                                 "DeviceGetUuid",
                                                 "DevicePrimaryCtxGetState",
                                                 "DeviceGetStreamPriorityRange",
                                                 "CtxGetCurrent",
                                                 "CtxGetDevice",
                                                 "CtxGetId",
                                                 "CtxGetFlags",
                                                 "CtxGetApiVersion",
                                                 "CtxGetStreamPriorityRange",
                                                 "StreamIsCapturing",
                                                 "StreamGetCaptureInfo",
                                                 "StreamGetCtx",
                                                 "StreamGetGreenCtx",
                                                 "StreamGetDevice",
                                                 "StreamGetFlags",
                                                 "StreamGetId",
                                                 "StreamGetPriority",
                                                 "DriverGetVersion",
                                                 "RuntimeGetVersion",
                                                 "GetProcAddress",
                                                 "GetExportTable",
                                                 "GetDriverEntryPoint",
                                                 "GetDriverEntryPointByVersion",
                                                 "FuncGetName",
                                                 "KernelGetName"};
  if (absl::StrContains(name, "Launch")) return false;
  if (IsPollingCall(name) || absl::StartsWith(name, "__cuda")) return true;
  if (!absl::ConsumePrefix(&name, "cuda")) absl::ConsumePrefix(&name, "cu");
  return absl::c_linear_search(kCheapGetters, name.substr(0, name.find("_v")));
}

}  // namespace gpuscope::base
