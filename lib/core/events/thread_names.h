// Finds the names of the threads that appear in a batch.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "core/events/host_facts.h"
#include "core/format/records.h"

namespace gpuscope::events {

class ThreadNames {
 public:
  // A name given through NVTX, which outranks the system's. Returns false if there is no room.
  bool SetNvtxName(uint32_t thread, absl::string_view name);

  // Adds the thread's row now, since the system will no longer know it.
  void OnExit(uint32_t thread, absl::string_view system_name, format::Records& records);

  // Adds a row for each running thread that `records` or `open_scopes` mention.
  void Restate(const HostFacts& host, format::Records& records,
               const format::Records& open_scopes) const;

 private:
  void Forget(uint32_t thread);

  absl::flat_hash_map<uint32_t, std::string> nvtx_names_;
  size_t nvtx_name_bytes_ = 0;
};

}  // namespace gpuscope::events
