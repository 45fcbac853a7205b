#include "tools/report/html/data.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/text.h"
#include "tools/report/text/table.h"

namespace gpuscope::html {
namespace {

// How to choose the rows to keep when a list is cut. Any list that is not named here keeps its
// first rows. The earlier row ranks higher in a tie.
struct Ranking {
  absl::string_view list;
  const char* keys[2];  // a row weighs as much as the larger of these
  bool both_ends;       // keep the lightest rows as well as the heaviest
};
constexpr Ranking kRankings[] = {
    {"scopes", {"gpu_ns", "host_ns"}, false},
    {"graphs", {"building_ns", "replays"}, false},
    {"host_code", {"idle_ns", ""}, false},
    {"memory", {"peak_bytes", "pool_peak_bytes"}, false},
    {"memory_by_device", {"peak_bytes", "used_peak_bytes"}, false},
    {"memory_by_scope", {"peak_bytes", ""}, false},
    {"memory_by_stack", {"peak_bytes", ""}, false},
    {"devices", {"busy_ns", ""}, true},
    {"ranks", {"exposed_ns", "waiting_ns"}, true},
    {"models", {"time_ratio", ""}, true},
};

double Weight(const Json& row, const Ranking& ranking) {
  double weight = 0;
  for (const char* key : ranking.keys) {
    const auto found = row.find(key);
    if (found != row.end() && found->is_number()) weight = std::max(weight, found->get<double>());
  }
  return weight;
}

// The indices of the rows to keep, in ascending order.
std::vector<size_t> RowsToKeep(absl::string_view name, const Json& list, size_t max_rows) {
  const auto ranking = absl::c_find_if(kRankings, [&](auto& row) { return row.list == name; });
  std::vector<size_t> kept(std::min(list.size(), max_rows));
  absl::c_iota(kept, size_t{0});
  if (list.size() <= max_rows || ranking == std::end(kRankings)) return kept;
  std::vector<std::pair<double, size_t>> order;
  order.reserve(list.size());
  for (const Json& row : list) order.emplace_back(-Weight(row, *ranking), order.size());
  absl::c_sort(order);
  for (size_t& row : kept) {
    const bool from_end = ranking->both_ends && row > max_rows / 2;
    row = order[from_end ? order.size() - max_rows + row : row].second;
  }
  absl::c_sort(kept);
  return kept;
}

class Trimmer {
 public:
  Trimmer(size_t rows, size_t characters) : rows_(rows), characters_(characters) {}

  Json Trim(const Json& figures) {
    Json trimmed = Copy(figures, "", rows_);
    return {{"figures", std::move(trimmed)},
            {"cuts", std::move(cuts_)},
            {"names_cut_to", cut_name_ ? Json(characters_) : Json()}};
  }

 private:
  // `path` is the keys down to `value`, such as "snapshots.hang.threads". It has no indices, so the
  // lists in different rows share one entry in `cuts_`. Such nested lists get fewer rows.
  Json Copy(const Json& value, const std::string& path, size_t rows) {
    if (value.is_string()) {
      const auto& text = value.get_ref<const std::string&>();
      cut_name_ |= text.size() > characters_;
      return DisplayText(text, characters_);
    }
    if (value.is_object()) {
      Json copy = Json::object();
      for (auto item = value.begin(); item != value.end(); ++item) {
        copy[item.key()] =
            Copy(item.value(), absl::StrCat(path, path.empty() ? "" : ".", item.key()), rows);
      }
      return copy;
    }
    if (!value.is_array()) return value;
    const std::vector<size_t> kept = RowsToKeep(path.substr(path.rfind('.') + 1), value, rows);
    if (kept.size() < value.size()) {
      Json& cut = cuts_[path];
      if (cut.is_null() || cut["of"] < value.size()) cut = {{"shown", rows}, {"of", value.size()}};
    }
    const size_t inner_rows = std::max(rows / std::clamp<size_t>(kept.size(), 1, 20), size_t{2});
    return report::List(kept, [&](size_t row) { return Copy(value[row], path, inner_rows); });
  }

  const size_t rows_;
  const size_t characters_;
  Json cuts_ = Json::object();
  bool cut_name_ = false;
};

}  // namespace

std::string DisplayText(absl::string_view name, size_t max_characters) {
  // Cut a huge name before escaping it. A character has at most four bytes, so this keeps enough of
  // each end.
  const size_t end_bytes = 4 * max_characters;
  const std::string safe = base::TerminalSafe(
      name.size() <= 2 * end_bytes
          ? std::string(name)
          : absl::StrCat(name.substr(0, end_bytes), name.substr(name.size() - end_bytes)));
  return report::Shortened(safe, max_characters);
}

std::string ScriptSafeJson(const Json& value) {
  return absl::StrReplaceAll(value.dump(), {{"<", "\\u003c"}});
}

std::string FitFigures(const Json& figures, size_t max_bytes) {
  constexpr size_t kMinCharacters = 80;
  size_t characters = kMaxCharacters;
  // Shrink the lists and names until the figures fit. With two rows in each list, they fit in any
  // page.
  for (size_t rows = kMaxRows;; rows /= 2) {
    std::string text = ScriptSafeJson(Trimmer(rows, characters).Trim(figures));
    if (text.size() <= max_bytes || rows <= 2) return text;
    characters = std::max(characters * 2 / 3, kMinCharacters);
  }
}

}  // namespace gpuscope::html
