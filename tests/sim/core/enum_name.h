// Look-up in the tables that the build generates from NVIDIA's enumerations.
#pragma once

#include <cstddef>

namespace sim {

struct EnumName {
  int value;
  const char* name;
};

// Null for an unknown value.
template <size_t kCount>
const char* FindName(const EnumName (&table)[kCount], int value) {
  for (const EnumName& entry : table) {
    if (entry.value == value) return entry.name;
  }
  return nullptr;
}

}  // namespace sim
