// Reads the names that records refer to by number: call sites, NVTX domains, registered strings,
// modules and stacks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/strings/string_view.h"

namespace gpuscope::events {

struct Name {
  absl::string_view name;
  absl::string_view file;
  uint32_t line = 0;
};

// A view of a registry's memory. An id is the offset of an entry, in units of kUnitBytes. An entry
// is a Header, the name and the file.
class NameTable {
 public:
  static constexpr size_t kUnitBytes = 4;
  struct Header {
    uint32_t name_bytes;
    uint32_t file_bytes;
    uint32_t line;
  };

  explicit NameTable(absl::string_view memory = {}) : memory_(memory) {}

  // An empty name for 0, and for any number outside the table.
  Name Find(uint32_t id) const {
    const size_t offset = id * kUnitBytes;
    Header header{};
    if (id == 0 || offset + sizeof header > memory_.size()) return {};
    std::memcpy(&header, memory_.data() + offset, sizeof header);
    const absl::string_view text = memory_.substr(offset + sizeof header);
    if (size_t{header.name_bytes} + header.file_bytes > text.size()) return {};
    return {text.substr(0, header.name_bytes), text.substr(header.name_bytes, header.file_bytes),
            header.line};
  }

 private:
  absl::string_view memory_;
};

}  // namespace gpuscope::events
