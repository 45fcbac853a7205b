#include "core/events/thread_names.h"

#include "absl/container/btree_set.h"

namespace gpuscope::events {
namespace {

constexpr size_t kMaxNvtxNameBytes = 512 << 10;
constexpr size_t kEntryBytes = 80;

}  // namespace

void ThreadNames::Forget(uint32_t thread) {
  if (const auto entry = nvtx_names_.extract(thread))
    nvtx_name_bytes_ -= kEntryBytes + entry.mapped().size();
}

bool ThreadNames::SetNvtxName(uint32_t thread, absl::string_view name) {
  Forget(thread);
  if (nvtx_name_bytes_ + kEntryBytes + name.size() > kMaxNvtxNameBytes) return false;
  nvtx_name_bytes_ += kEntryBytes + name.size();
  nvtx_names_[thread] = std::string(name);
  return true;
}

void ThreadNames::OnExit(uint32_t thread, absl::string_view system_name, format::Records& records) {
  const auto nvtx_name = nvtx_names_.find(thread);
  records.threads.push_back(
      {thread,
       records.strings.Intern(nvtx_name != nvtx_names_.end() ? nvtx_name->second : system_name)});
  Forget(thread);
}

void ThreadNames::Restate(const HostFacts& host, format::Records& records,
                          const format::Records& open_scopes) const {
  absl::btree_set<uint32_t> threads;
  const auto collect = [&](const auto& rows) {
    uint32_t previous = 0;
    for (const auto& row : rows) {
      if (row.thread != previous) threads.insert(previous = row.thread);
    }
  };
  collect(records.scopes);
  collect(records.calls);
  collect(open_scopes.scopes);
  collect(open_scopes.open_calls);
  for (const format::Thread& exited : records.threads) threads.erase(exited.thread);
  for (const uint32_t thread : threads) {
    if (const auto nvtx_name = nvtx_names_.find(thread); nvtx_name != nvtx_names_.end()) {
      records.threads.push_back({thread, records.strings.Intern(nvtx_name->second)});
      continue;
    }
    // Read each time: programs often name a thread after it has begun.
    const std::string name = host.thread_name(thread);
    if (name.empty()) continue;
    records.threads.push_back({thread, records.strings.Intern(name)});
  }
}

}  // namespace gpuscope::events
