// What the average unit of work of one trace is made of.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "tools/analysis/context.h"
#include "tools/diff/interval.h"
#include "tools/diff/units.h"

namespace gpuscope::diff {

enum class PartKind : uint8_t { kOperation, kIdle, kOverlap };

struct Amount {
  double ns = 0;
  double count = 0;
};

// By kind, name and scope.
using Parts = std::map<std::tuple<PartKind, std::string, std::string>, Amount>;

struct Profile {
  Estimate time;
  Parts parts;  // add up to time.mean_ns
};

// The typical unit leaves out the slowest and the fastest tenth.
enum class Averaging : uint8_t { kTypical, kAll };

// By Averaging. A unit's time is explained on the device where its work ended last.
std::array<Profile, 2> MakeProfiles(const analysis::AnalysisContext& context, const Units& units);

}  // namespace gpuscope::diff
