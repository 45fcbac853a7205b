// Seeded random programs with one known fault each, and healthy ones.
#pragma once

#include <cstdint>
#include <string>

#include "support/outcomes/program.h"

namespace gpuscope::testing::outcomes {

inline constexpr const char* kPlantedKinds[] = {
    "sync_stall", "pageable_copy", "alloc_in_loop",         "launch_bound",
    "host_gap",   "serial_copy",   "exposed_communication", "straggler"};

struct PlantedFault {
  Program program;
  Program cured;
  std::string scope;  // the fault's, by its last name; empty if it lies in no one scope
};

// `kind` is one of kPlantedKinds.
PlantedFault RandomFault(const std::string& kind, uint32_t seed);

// It keeps its GPU computing, though it may wait, copy and communicate.
Program RandomHealthyProgram(uint32_t seed);

}  // namespace gpuscope::testing::outcomes
