// Finds the end of one JSON string, object or array by matching its brackets and quotes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace gpuscope::import {

class ValueScanner {
 public:
  // After a quote that lacks its backslash, a scanner takes strings for the text between them, and
  // can run on to the end of the file. A strict one stops at a "p" outside a string. Valid JSON has
  // none, and every event has one in its key "ph". It also stops at the signs of a bracket that
  // such quotes laid bare: an event inside the value, or the wrong bracket at its end.
  enum Mode { kLenient, kStrict };

  explicit ValueScanner(Mode mode) : mode_(mode) {}

  // `text` starts with the value. Returns the value's size, or nullopt if the value goes on past
  // `text`: then call again with more text, and the scan resumes. The size is 0 if a strict scanner
  // stopped.
  std::optional<size_t> Scan(absl::string_view text);

 private:
  struct DelimiterMasks;

  static DelimiterMasks FindDelimiters(const char* block);
  // Takes a bracket or a "p" outside a string. Returns the result of the scan, if that ends it.
  std::optional<size_t> OnDelimiter(absl::string_view text, size_t at);
  std::optional<size_t> ScanBlock(absl::string_view text, const DelimiterMasks& masks);
  std::optional<size_t> ScanBytes(absl::string_view text, size_t end);

  const Mode mode_;
  size_t scanned_ = 0;
  int64_t depth_ = 0;
  bool in_string_ = false;
};

}  // namespace gpuscope::import
