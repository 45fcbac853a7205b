// A page migration is a copy of unified memory that the driver makes by itself, when a page is
// touched or prefetched. It has no launch call. It is the only kind of copy whose shape has a name.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "core/format/records.h"

namespace gpuscope::model {

inline constexpr absl::string_view kPageMigration = "Page migration";

inline void MakePageMigration(uint8_t direction, format::StringTable& strings,
                              format::Shape& shape) {
  shape.kind = pb::OPERATION_MEMCPY;
  shape.name = strings.Intern(kPageMigration);
  shape.direction = direction;
  shape.source_kind = shape.destination_kind = pb::MEMORY_MANAGED;
}

inline bool IsPageMigration(const format::Shape& shape) {
  return shape.kind == pb::OPERATION_MEMCPY && shape.name != 0;
}

}  // namespace gpuscope::model
