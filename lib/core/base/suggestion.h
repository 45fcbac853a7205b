// Finds what a mistyped word was meant to be.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuscope::base {

class Suggestion {
 public:
  explicit Suggestion(absl::string_view typed);

  // Of equally close words the first is kept. Case, outer spaces and leading dashes do not count.
  void Consider(absl::string_view word);

  // "; did you mean WORD?", or "" if no word was close.
  std::string Text() const;

 private:
  const std::string typed_;
  size_t edits_to_beat_;  // a word must need fewer edits than this to become `best_`
  std::string best_;
};

// Up to `count` of the words, those closest to `typed` first.
std::vector<std::string> NearestWords(absl::string_view typed,
                                      const std::vector<std::string>& words, size_t count);

template <class Words>
std::string DidYouMean(absl::string_view typed, const Words& words) {
  Suggestion suggestion(typed);
  for (const auto& word : words) suggestion.Consider(word);
  return suggestion.Text();
}

}  // namespace gpuscope::base
