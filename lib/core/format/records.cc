#include "core/format/records.h"

namespace gpuscope::format {

size_t Records::EventCount() const {
  return scopes.size() + counters.size() + calls.size() + operations.size() + unfinished.size() +
         syncs.size() + memory.size() + overheads.size();
}

size_t Records::MemoryBytes() const {
  size_t bytes = strings.MemoryBytes() + sites.MemoryBytes() + paths.MemoryBytes() +
                 shapes.MemoryBytes() + stacks.MemoryBytes() + captured_arguments.MemoryBytes() +
                 arguments.size() * sizeof(Argument);
  ForEachTable([&](auto table) { bytes += (this->*table).size() * sizeof((this->*table)[0]); });
  return bytes;
}

void Records::Clear() {
  strings = {};
  sites = {};
  paths = {};
  shapes = {};
  stacks = {};
  captured_arguments = {};
  const auto clear = [](auto& rows) {
    const bool was_mostly_unused = rows.size() < rows.capacity() / 4;
    rows.clear();
    if (was_mostly_unused) rows.shrink_to_fit();
  };
  clear(arguments);
  ForEachTable([&](auto table) { clear(this->*table); });
}

}  // namespace gpuscope::format
