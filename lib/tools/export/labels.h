// Text that the Perfetto and SQLite formats both give.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/format/records.h"

namespace gpuscope::exporter {

// Valid UTF-8 with no NUL, at which readers would cut it short.
std::string PortableText(absl::string_view text);

// Names by the numbers of `records`, each worked out once.
class Labels {
 public:
  explicit Labels(const format::Records& records);

  const std::string& Operation(uint32_t shape_id);
  // The place in the program that a stack blames; empty if there is none.
  const std::string& Place(uint32_t stack);

 private:
  const format::Records& records_;
  std::vector<std::optional<std::string>> kernels_, copies_, places_;
};

}  // namespace gpuscope::exporter
