#include "core/base/suggestion.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gpuscope::base {
namespace {

constexpr size_t kMaxEdits = 3;
constexpr size_t kMinPrefixBytes = 3;
constexpr size_t kMaxWordBytes = 256;  // a comparison takes the square of this

std::string NormalizedWord(absl::string_view word) {
  word = absl::StripAsciiWhitespace(word);
  return absl::AsciiStrToLower(absl::ClippedSubstr(word, word.find_first_not_of('-')));
}

// An edit adds, removes or changes a byte, or swaps two neighbours.
size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

Suggestion::Suggestion(absl::string_view typed)
    : typed_(NormalizedWord(typed)), edits_to_beat_(std::min(typed_.size() / 3, kMaxEdits) + 1) {}

void Suggestion::Consider(absl::string_view word) {
  if (word.size() > kMaxWordBytes || typed_.size() > kMaxWordBytes) return;
  const std::string normalized = NormalizedWord(word);
  const bool is_prefix = typed_.size() >= kMinPrefixBytes && absl::StartsWith(normalized, typed_);
  const size_t edits = is_prefix ? std::min<size_t>(normalized.size() - typed_.size(), 1)
                                 : EditDistance(typed_, normalized);
  if (edits >= edits_to_beat_) return;
  edits_to_beat_ = edits;
  best_ = std::string(word);
}

std::vector<std::string> NearestWords(absl::string_view typed,
                                      const std::vector<std::string>& words, size_t count) {
  const std::string wanted = NormalizedWord(typed).substr(0, kMaxWordBytes / 4);
  std::vector<std::pair<size_t, const std::string*>> distances;
  distances.reserve(words.size());
  for (const std::string& word : words) {
    const std::string normalized =
        NormalizedWord(absl::string_view(word).substr(0, kMaxWordBytes / 4));
    const bool is_part = absl::StrContains(normalized, wanted);
    distances.emplace_back(is_part ? 0 : EditDistance(wanted, normalized), &word);
  }
  std::stable_sort(distances.begin(), distances.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<std::string> nearest;
  for (size_t i = 0; i < std::min(count, distances.size()); ++i)
    nearest.push_back(*distances[i].second);
  return nearest;
}

std::string Suggestion::Text() const {
  return best_.empty() ? "" : absl::StrCat("; did you mean ", best_, "?");
}

}  // namespace gpuscope::base
