// Writes reports as web pages. Each is one self-contained file of under 2 MB.
#pragma once

#include <string>
#include <vector>

#include "tools/analysis/charts/chart_data.h"
#include "tools/analysis/summary.h"
#include "tools/diff/comparison.h"
#include "tools/diff/suite.h"

namespace gpuscope::html {

std::string ReportPage(const analysis::Summary& summary, const analysis::ChartData& charts,
                       const std::vector<std::string>& notes);

// `before` and `after` name the two sides.
std::string DiffPage(const diff::Comparison& comparison, const std::string& before,
                     const std::string& after);
std::string DiffPage(const diff::Suite& suite, const std::string& before, const std::string& after);

}  // namespace gpuscope::html
