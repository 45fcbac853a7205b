// Names that records refer to by number: call sites, NVTX domains and registered strings.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "runtime/os/mapping.h"

namespace gpuscope::runtime {

// Holds copies, since the module that gave a name may be unloaded before the flusher reads it.
// Fixed in size and lock-free; nothing is ever removed.
class NameRegistry {
 public:
  struct Entry {
    absl::string_view name;
    absl::string_view file;
    uint32_t line = 0;
  };

  explicit NameRegistry(size_t bytes);

  // Equal entries get the same id. Returns 0 when there is no room.
  uint32_t Intern(const Entry& entry);

  // An empty entry for 0, and for any number outside the registry.
  Entry Find(uint32_t id) const;

 private:
  uint32_t Store(const Entry& entry);

  // A hash table of ids, then the entries. An id is an entry's offset, in units of four bytes.
  Mapping memory_;
  const size_t bucket_count_;
  std::atomic<size_t> used_bytes_;
};

}  // namespace gpuscope::runtime
