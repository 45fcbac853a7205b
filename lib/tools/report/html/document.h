// The HTML around a page's data. Its script draws everything from that.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "tools/report/html/data.h"

namespace gpuscope::html {

struct Contents {
  absl::string_view kind;  // which view the script draws: "report", "diff" or "suite"
  std::string title;
  std::string plain_text;          // shown where scripts may not run
  Json figures;                    // cut down to the room that the rest leaves
  Json pictures = Json::object();  // legible already, and within kMostPictureBytes
};

inline constexpr size_t kMostPageBytes = 1'900'000;
inline constexpr size_t kMostPictureBytes = 1'100'000;

std::string Document(const Contents& contents);

}  // namespace gpuscope::html
