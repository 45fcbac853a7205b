#include "core/format/records.h"

namespace gpuscope::format {

size_t Records::EventCount() const {
  return scopes.size() + counters.size() + calls.size() + operations.size() + unfinished.size() +
         syncs.size() + memory.size() + overheads.size();
}

size_t Records::MemoryBytes() const {
  size_t bytes = strings.MemoryBytes() + sites.MemoryBytes() + paths.MemoryBytes() +
                 shapes.MemoryBytes() + stacks.MemoryBytes() + arguments.size() * sizeof(Argument);
  ForEachTable([&](auto table) { bytes += (this->*table).size() * sizeof((this->*table)[0]); });
  return bytes;
}

void Records::Clear() {
  strings = {};
  sites = {};
  paths = {};
  shapes = {};
  stacks = {};
  arguments.clear();
  ForEachTable([&](auto table) { (this->*table).clear(); });
}

}  // namespace gpuscope::format
