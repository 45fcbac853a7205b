// Turns the data of the HTML report's charts into JSON for the page's script.
#pragma once

#include "tools/analysis/charts/chart_data.h"
#include "tools/analysis/summary.h"
#include "tools/report/html/data.h"

namespace gpuscope::html {

// The result takes at most kMaxChartBytes. A chart that does not fit is left out.
Json ChartsJson(const analysis::Summary& summary, const analysis::ChartData& charts);

}  // namespace gpuscope::html
