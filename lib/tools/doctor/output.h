// Formats the doctor's checks and overhead measurements as text and as JSON.
#pragma once

#include <string>
#include <vector>

#include "tools/doctor/check.h"
#include "tools/doctor/overhead.h"

namespace gpuscope::doctor {

std::string ChecksText(const Checks& checks);
Json ChecksJson(const Checks& checks);

std::string OverheadText(const std::vector<OverheadRow>& rows);
// The answer to the question "overhead".
Json OverheadJson(const Overhead& overhead, int loop_ms);

}  // namespace gpuscope::doctor
