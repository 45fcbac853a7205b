// Finds the source line of an instruction in a code object's table of lines.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuscope::runtime::python {

struct FoundLine {
  uint32_t line;
  size_t table_bytes;  // how much of the table the answer depends on
};

// `instruction` counts units of two bytes. One that has no line of its own gets the line before.
// The table may be damaged, since another thread may have freed it.
FoundLine FindLine(int minor_version, absl::string_view table, uint32_t first_line,
                   int64_t instruction);

}  // namespace gpuscope::runtime::python
