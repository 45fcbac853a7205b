// A copy to or from pageable memory goes through a buffer of the driver's, so its call can block.
#pragma once

#include "core/format/records.h"

namespace gpuscope::model {

inline bool IsPageableCopy(const format::Shape& shape) {
  return shape.source_kind == pb::MEMORY_PAGEABLE || shape.destination_kind == pb::MEMORY_PAGEABLE;
}

}  // namespace gpuscope::model
