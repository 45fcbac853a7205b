#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "analysis/summary.h"

namespace gpuscope::report {

// The report for people: what is missing, then what to act on, then the tables.
std::string TextReport(const analysis::Summary& summary);

// A demangled name without "void", "(anonymous namespace)::" and its parameters.
std::string BriefKernelName(absl::string_view name);

}  // namespace gpuscope::report
