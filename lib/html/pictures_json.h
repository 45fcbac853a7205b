// The data of a report's charts.
#pragma once

#include "analysis/pictures.h"
#include "analysis/summary.h"
#include "html/data.h"

namespace gpuscope::html {

// Takes at most kMostPictureBytes: a picture that does not fit is left out.
Json PicturesJson(const analysis::Summary& summary, const analysis::Pictures& pictures);

}  // namespace gpuscope::html
