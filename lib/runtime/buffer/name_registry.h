// Gives numbers to names, so that records can refer to them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/events/name_table.h"
#include "runtime/os/mapping.h"

namespace gpuscope::runtime {

// Holds copies, since the module that gave a name may be unloaded before the flusher reads it.
// Fixed in size and lock-free; nothing is ever removed.
class NameRegistry {
 public:
  explicit NameRegistry(size_t bytes);

  // Equal names get the same id. Returns 0 when there is no room.
  uint32_t Intern(const events::Name& name);
  events::NameTable table() const { return events::NameTable({memory_.data(), memory_.size()}); }

  // Copies the names to `mirror`, which has size() bytes, and writes each later one there too. A
  // forked child does not. Null ends the mirroring.
  void MirrorTo(char* mirror);
  size_t size() const { return memory_.size(); }
  size_t used_bytes() const { return used_bytes_.load(std::memory_order_relaxed); }

 private:
  uint32_t Store(const events::Name& name);
  std::atomic<char*>& Mirror() const {
    return *reinterpret_cast<std::atomic<char*>*>(mirror_address_.data());
  }

  // A hash table of ids, then the entries.
  Mapping memory_;
  Mapping mirror_address_{sizeof(char*)};  // wiped by a fork
  const size_t bucket_count_;
  std::atomic<size_t> used_bytes_;
};

}  // namespace gpuscope::runtime
