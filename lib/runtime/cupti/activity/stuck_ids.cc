#include "runtime/cupti/activity/stuck_ids.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/base/notice.h"
#include "core/cuda_api/calls.h"

namespace gpuscope::runtime {

// An id stays stuck for good, so it is enough to look at a buffer's last calls. Nested calls share
// an id too, but no launch contains several others of the same name.
void StuckIds::Find(const format::Records& records, size_t first_call) {
  constexpr size_t kCallsToCheck = 32;
  constexpr int kMinRepeatedLaunches = 4;
  constexpr size_t kMaxIds = 1024;
  const size_t count = std::min(records.calls.size() - first_call, kCallsToCheck);
  const format::Call* const end = records.calls.data() + records.calls.size();
  for (const format::Call* call = end - count; call != end && ids_.size() < kMaxIds; ++call) {
    const auto repeats = [&](const format::Call& other) {
      return other.correlation == call->correlation && other.name == call->name;
    };
    if (call->correlation == 0 || std::count_if(call, end, repeats) < kMinRepeatedLaunches)
      continue;
    const cuda_api::CallRole role = cuda_api::ClassifyCall(records.strings[call->name]).role;
    if (role != cuda_api::CallRole::kLaunch && role != cuda_api::CallRole::kLaunchGraph) continue;
    if (ids_.insert(call->correlation).second && ids_.size() == 1) {
      base::Notice(absl::StrCat("CUPTI gives every call of thread ", call->thread,
                                " the same correlation id; its GPU work is charged to no scope"));
    }
  }
}

uint64_t StuckIds::Remove(format::Records& records, const FirstRows& first) {
  Find(records, first.call);
  if (ids_.empty()) return 0;
  const auto remove = [&](auto& rows, size_t from) {
    uint64_t count = 0;
    for (; from < rows.size(); ++from) {
      if (!ids_.contains(rows[from].correlation)) continue;
      rows[from].correlation = 0;
      ++count;
    }
    return count;
  };
  remove(records.calls, first.call);
  remove(records.syncs, first.sync);
  return remove(records.operations, first.operation);
}

}  // namespace gpuscope::runtime
