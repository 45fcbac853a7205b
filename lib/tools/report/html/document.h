// Wraps a page's data, style sheet and script in one HTML document. The script draws the page from
// the data.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "tools/report/html/data.h"

namespace gpuscope::html {

struct Contents {
  absl::string_view kind;  // which view the script draws: "report", "diff" or "suite"
  std::string title;
  std::string plain_text;        // shown where scripts may not run
  Json figures;                  // trimmed to fit in the rest of kMaxPageBytes
  Json charts = Json::object();  // already safe to show, and within kMaxChartBytes
};

inline constexpr size_t kMaxPageBytes = 1'900'000;
inline constexpr size_t kMaxChartBytes = 1'100'000;

std::string Document(const Contents& contents);

}  // namespace gpuscope::html
