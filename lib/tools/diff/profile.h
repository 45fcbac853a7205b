// Breaks the time of a trace's average unit of work down into operations, idle time and overlap.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/format/intern.h"
#include "tools/analysis/context.h"
#include "tools/diff/units.h"

namespace gpuscope::diff {

enum class PartKind : uint8_t { kOperation, kIdle, kOverlap };

struct Amount {
  double ns = 0;
  double count = 0;
};

// How units are averaged: kTypical leaves out the slowest and the fastest tenth, and kAll keeps
// all.
enum class Averaging : uint8_t { kTypical, kAll };
template <class Value>
using ByAveraging = std::array<Value, 2>;

// A trace can have millions of parts, so `name` and `scope` are ids in a table of strings.
struct Part {
  PartKind kind = PartKind::kOperation;
  uint32_t name = 0;
  uint32_t scope = 0;
  ByAveraging<Amount> amounts = {};
};

struct Profile {
  bool empty() const { return series.wall_ns <= 0; }

  UnitSeries series;
  std::vector<Part> parts;  // add up to the mean time; several can have one kind, name and scope
};

// Returns a profile for each Basis, and adds its names to `strings`. If a unit uses several
// devices, its parts are those of the device on which its work ended last.
std::array<Profile, kBasisCount> MakeProfiles(const analysis::AnalysisContext& context,
                                              format::StringTable& strings);

// For each subset, which lists positions in `units`, the parts of its mean unit.
std::vector<std::vector<Part>> PartsOfSubsets(const analysis::AnalysisContext& context,
                                              const Units& units,
                                              const std::vector<std::vector<uint32_t>>& subsets,
                                              format::StringTable& strings);

}  // namespace gpuscope::diff
