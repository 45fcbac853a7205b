// Looks for CUPTI in the places where toolkits, conda and NVIDIA's Python packages put it.
#pragma once

#include <string>
#include <vector>

#include "core/base/settings.h"

namespace gpuscope::runtime {

struct CuptiSearch {
  std::vector<std::string> files;   // that exist, best first
  std::vector<std::string> places;  // where it looked, for a message
};

// Looks for libcupti.so.`major`. `runtime` is the path of the loaded libcudart of that release, or
// empty. `library` is that of libgpuscope.so. `system_root` stands before /usr and /opt.
CuptiSearch SearchForCupti(int major, const std::string& runtime, const std::string& library,
                           const base::Environment& environment,
                           const std::string& system_root = "");

}  // namespace gpuscope::runtime
