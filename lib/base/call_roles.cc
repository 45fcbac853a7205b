#include "base/call_roles.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gpuscope::base {
namespace {

// By what follows "cuda", "cu" or "hip". The first match holds.
constexpr std::pair<absl::string_view, CallRole> kRolesByStart[] = {
    {"GraphLaunch", CallRole::kLaunchGraph},
    {"GraphInstantiate", CallRole::kInstantiate},
    {"GraphExecDestroy", CallRole::kDestroyExecutable},
    {"GraphExec", CallRole::kUpdateGraph},
    {"Graph", CallRole::kEditGraph},
    {"StreamBeginCapture", CallRole::kBeginCapture},
    {"StreamEndCapture", CallRole::kEndCapture},
    {"MallocAsync", CallRole::kPoolMemory},
    {"MallocFromPool", CallRole::kPoolMemory},
    {"FreeAsync", CallRole::kPoolMemory},
    {"MemAllocAsync", CallRole::kPoolMemory},
    {"MemAllocFromPool", CallRole::kPoolMemory},
    {"MemFreeAsync", CallRole::kPoolMemory},
    {"Malloc", CallRole::kAllocate},
    {"MemAlloc", CallRole::kAllocate},
    {"MemCreate", CallRole::kAllocate},
    {"HostAlloc", CallRole::kAllocate},
    {"HostMalloc", CallRole::kAllocate},
    {"HostRegister", CallRole::kAllocate},
    {"MemHostAlloc", CallRole::kAllocate},
    {"MemHostRegister", CallRole::kAllocate},
    {"Free", CallRole::kFree},
    {"MemFree", CallRole::kFree},
    {"MemRelease", CallRole::kFree},
    {"HostFree", CallRole::kFree},
    {"HostUnregister", CallRole::kFree},
    {"MemHostUnregister", CallRole::kFree},
    {"Memset", CallRole::kLaunch},
};

}  // namespace

CallRole RoleOfCall(absl::string_view name) {
  const bool is_api = absl::ConsumePrefix(&name, "cuda") || absl::ConsumePrefix(&name, "cu") ||
                      absl::ConsumePrefix(&name, "hip");
  if (!is_api || absl::StrContains(name, "Get") || absl::StartsWith(name, "Graphics")) {
    return CallRole::kOther;
  }
  for (const auto& [start, role] : kRolesByStart) {
    if (absl::StartsWith(name, start)) return role;
  }
  if (absl::StartsWith(name, "Memcpy")) {
    return absl::StrContains(name, "Async") ? CallRole::kAsyncCopy : CallRole::kCopy;
  }
  if (absl::StrContains(name, "Synchronize")) return CallRole::kSync;
  return absl::StrContains(name, "Launch") ? CallRole::kLaunch : CallRole::kOther;
}

}  // namespace gpuscope::base
