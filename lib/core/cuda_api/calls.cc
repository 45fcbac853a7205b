#include "core/cuda_api/calls.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gpuscope::cuda_api {
namespace {

struct Rule {
  absl::string_view pattern;  // * stands for any text
  CallInfo info;
};

constexpr CallInfo kCheapGetter = {CallRole::kOther, kNoisy};

// A pattern is matched against the name without "cuda", "cu" or "hip", and without a version such
// as "_v2". The first match wins.
constexpr Rule kRules[] = {
    {"EventQuery", {CallRole::kOther, kNoisy | kPolls | kNamesEvent}},
    {"*Query", {CallRole::kOther, kNoisy | kPolls}},

    // Each of these reads a value that the process already has. Other getters can be slow: they ask
    // the kernel's driver, as cudaMemGetInfo does, take a lock, or load a module on first use.
    {"GetLastError", kCheapGetter},
    {"PeekAtLastError", kCheapGetter},
    {"GetErrorName", kCheapGetter},
    {"GetErrorString", kCheapGetter},
    {"GetDevice", kCheapGetter},
    {"GetDeviceCount", kCheapGetter},
    {"GetDeviceFlags", kCheapGetter},
    {"DeviceGet", kCheapGetter},
    {"DeviceGetCount", kCheapGetter},
    {"DeviceGetUuid", kCheapGetter},
    {"DevicePrimaryCtxGetState", kCheapGetter},
    {"DeviceGetStreamPriorityRange", kCheapGetter},
    {"CtxGetCurrent", kCheapGetter},
    {"CtxGetDevice", kCheapGetter},
    {"CtxGetId", kCheapGetter},
    {"CtxGetFlags", kCheapGetter},
    {"CtxGetApiVersion", kCheapGetter},
    {"CtxGetStreamPriorityRange", kCheapGetter},
    {"StreamIsCapturing", kCheapGetter},
    {"StreamGetCaptureInfo", kCheapGetter},
    {"StreamGetCtx", kCheapGetter},
    {"StreamGetGreenCtx", kCheapGetter},
    {"StreamGetDevice", kCheapGetter},
    {"StreamGetFlags", kCheapGetter},
    {"StreamGetId", kCheapGetter},
    {"StreamGetPriority", kCheapGetter},
    {"DriverGetVersion", kCheapGetter},
    {"RuntimeGetVersion", kCheapGetter},
    {"GetProcAddress", kCheapGetter},
    {"GetExportTable", kCheapGetter},
    {"GetDriverEntryPoint", kCheapGetter},
    {"GetDriverEntryPointByVersion", kCheapGetter},
    {"FuncGetName", kCheapGetter},
    {"KernelGetName", kCheapGetter},
    {"*Get*", {}},

    {"Graphics*", {}},  // interoperation with OpenGL and the like, not CUDA graphs
    {"GraphLaunch*", {CallRole::kLaunchGraph, kQueuesKernels}},
    {"GraphInstantiate*", {CallRole::kInstantiate, kTakesStack}},
    {"GraphExecDestroy*", {CallRole::kDestroyExecutable}},
    {"GraphExec*", {CallRole::kUpdateGraph}},
    {"Graph*", {CallRole::kEditGraph}},
    {"StreamBeginCapture*", {CallRole::kBeginCapture, kTakesStack}},
    {"StreamEndCapture*", {CallRole::kEndCapture, kTakesStack}},

    {"MallocAsync*", {CallRole::kPoolMemory, kTakesStack}},
    {"MallocFromPool*", {CallRole::kPoolMemory, kTakesStack}},
    {"FreeAsync*", {CallRole::kPoolMemory, kTakesStack}},
    {"MemAllocAsync*", {CallRole::kPoolMemory, kTakesStack}},
    {"MemAllocFromPool*", {CallRole::kPoolMemory, kTakesStack}},
    {"MemFreeAsync*", {CallRole::kPoolMemory, kTakesStack}},
    {"MallocHost*", {CallRole::kAllocate, kTakesStack | kPinsMemory}},
    {"MemAllocHost*", {CallRole::kAllocate, kTakesStack | kPinsMemory}},
    {"FreeHost*", {CallRole::kFree, kTakesStack | kPinsMemory}},
    {"MemFreeHost*", {CallRole::kFree, kTakesStack | kPinsMemory}},
    {"Malloc*", {CallRole::kAllocate, kTakesStack}},
    {"MemAlloc*", {CallRole::kAllocate, kTakesStack}},
    {"MemCreate*", {CallRole::kAllocate, kTakesStack}},
    {"HostAlloc*", {CallRole::kAllocate, kTakesStack | kPinsMemory}},
    {"HostMalloc*", {CallRole::kAllocate, kTakesStack | kPinsMemory}},
    {"HostRegister*", {CallRole::kAllocate, kTakesStack | kPinsMemory}},
    {"MemHostAlloc*", {CallRole::kAllocate, kTakesStack | kPinsMemory}},
    {"MemHostRegister*", {CallRole::kAllocate, kTakesStack | kPinsMemory}},
    {"Free*", {CallRole::kFree, kTakesStack}},
    {"MemFree*", {CallRole::kFree, kTakesStack}},
    {"MemRelease*", {CallRole::kFree, kTakesStack}},
    {"HostFree*", {CallRole::kFree, kTakesStack | kPinsMemory}},
    {"HostUnregister*", {CallRole::kFree, kTakesStack | kPinsMemory}},
    {"MemHostUnregister*", {CallRole::kFree, kTakesStack | kPinsMemory}},

    {"Memset*", {CallRole::kLaunch, kQueuesMemset}},
    {"Memcpy*Async*", {CallRole::kAsyncCopy, kTakesStack}},
    {"Memcpy*", {CallRole::kCopy, kTakesStack}},

    {"DeviceSynchronize", {CallRole::kSync, kTakesStack | kWaitsForDevice}},
    {"*CtxSynchronize", {CallRole::kSync, kTakesStack | kWaitsForDevice}},
    {"EventSynchronize", {CallRole::kSync, kTakesStack | kNamesEvent}},
    {"*Synchronize*", {CallRole::kSync, kTakesStack}},
    {"StreamWaitEvent", {CallRole::kOther, kLinksStreams}},
    {"EventRecord*", {CallRole::kOther, kRecordsEvent}},

    {"ModuleLoad*", {CallRole::kOther, kLoadsCode | kTakesStack}},
    {"LibraryLoad*", {CallRole::kOther, kLoadsCode | kTakesStack}},
    {"LinkComplete", {CallRole::kOther, kLoadsCode | kTakesStack}},

    {"LaunchHost*", {CallRole::kLaunch, kQueuesHostFunction | kTakesStack}},
    {"StreamAddCallback", {CallRole::kLaunch, kQueuesHostFunction | kTakesStack}},
    {"*Launch*", {CallRole::kLaunch, kQueuesKernels}},
};

bool Matches(absl::string_view pattern, absl::string_view name) {
  size_t star = pattern.find('*');
  if (star == pattern.npos) return name == pattern;
  if (!absl::ConsumePrefix(&name, pattern.substr(0, star))) return false;
  for (pattern.remove_prefix(star + 1); (star = pattern.find('*')) != pattern.npos;
       pattern.remove_prefix(star + 1)) {
    const size_t found = name.find(pattern.substr(0, star));
    if (found == name.npos) return false;
    name.remove_prefix(found + star);
  }
  return absl::EndsWith(name, pattern);
}

}  // namespace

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

CallInfo ClassifyCall(absl::string_view name) {
  // nvcc writes these calls around each <<<>>>.
  if (absl::StartsWith(name, "__cuda") && !absl::StrContains(name, "Launch")) {
    return {CallRole::kOther, kNoisy};
  }
  if (!absl::ConsumePrefix(&name, "cuda") && !absl::ConsumePrefix(&name, "cu") &&
      !absl::ConsumePrefix(&name, "hip")) {
    return {};
  }
  name = name.substr(0, name.find("_v"));
  for (const Rule& rule : kRules) {
    if (Matches(rule.pattern, name)) return rule.info;
  }
  return {};
}

}  // namespace gpuscope::cuda_api
