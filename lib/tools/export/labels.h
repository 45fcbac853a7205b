// The names and source locations that the Perfetto and SQLite exports both write.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/format/records.h"

namespace gpuscope::exporter {

// `text` as valid UTF-8 with no NUL, at which readers would cut it short. Bad bytes become U+FFFD.
std::string PortableText(absl::string_view text);

// Caches the text for each shape and stack of `records`.
class Labels {
 public:
  explicit Labels(const format::Records& records);

  const std::string& Operation(uint32_t shape_id);
  // The source location that a stack blames; empty if there is none.
  const std::string& Source(uint32_t stack);

 private:
  const format::Records& records_;
  std::vector<std::optional<std::string>> kernels_, copies_, sources_;
};

}  // namespace gpuscope::exporter
