// Breaks the time of a trace's average unit of work down into operations, idle time and overlap.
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
  TimeEstimate time;
  Parts parts;  // add up to time.mean_ns
};

// How units are averaged: kTypical leaves out the slowest and the fastest tenth, and kAll keeps
// all.
enum class Averaging : uint8_t { kTypical, kAll };

// Returns a profile for each Averaging. If a unit uses several devices, its parts are those of the
// device on which its work ended last.
std::array<Profile, 2> MakeProfiles(const analysis::AnalysisContext& context, const Units& units);

}  // namespace gpuscope::diff
