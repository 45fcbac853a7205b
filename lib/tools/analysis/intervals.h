// Arithmetic on intervals of time.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/format/records.h"

namespace gpuscope::analysis {

// Empty if `to_ns` is not the later.
inline format::Interval Between(int64_t from_ns, int64_t to_ns) {
  return {from_ns, std::max(to_ns, from_ns) - from_ns};
}

inline format::Interval Intersection(const format::Interval& a, const format::Interval& b) {
  return Between(std::max(a.start_ns, b.start_ns), std::min(a.end_ns(), b.end_ns()));
}

inline int64_t OverlapNs(const format::Interval& a, const format::Interval& b) {
  return Intersection(a, b).duration_ns;
}

}  // namespace gpuscope::analysis
