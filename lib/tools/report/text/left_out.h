// What leaner settings kept out of the traces, and what the reader therefore cannot see.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "tools/analysis/summary.h"

namespace gpuscope::report {

std::string LeftOutText(const analysis::Summary& summary);
nlohmann::ordered_json LeftOutJson(const analysis::Summary& summary);

}  // namespace gpuscope::report
