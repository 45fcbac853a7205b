// The data of a report's charts.
#pragma once

#include "tools/analysis/charts/chart_data.h"
#include "tools/analysis/summary.h"
#include "tools/report/html/data.h"

namespace gpuscope::html {

// Takes at most kMostPictureBytes: a picture that does not fit is left out.
Json PicturesJson(const analysis::Summary& summary, const analysis::ChartData& pictures);

}  // namespace gpuscope::html
