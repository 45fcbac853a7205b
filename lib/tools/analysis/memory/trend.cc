#include "tools/analysis/memory/trend.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"

namespace gpuscope::analysis {
namespace {

// The rate of growth is compared between this many parts. Each part needs a period and a rise.
constexpr size_t kParts = 3;
constexpr size_t kMinRisesBeforePause = 12;

using LevelSpan = absl::Span<const Level>;

// For each period, the bytes that are never freed afterwards: the lowest level from there on. The
// levels 4, 9, 6, 8 give 4, 6, 6, 8, so the result never falls.
std::vector<int64_t> Retained(LevelSpan levels) {
  std::vector<int64_t> retained(levels.size());
  int64_t lowest_bytes = INT64_MAX;
  for (size_t i = levels.size(); i-- > 0;) {
    retained[i] = lowest_bytes = std::min(lowest_bytes, levels[i].bytes);
  }
  return retained;
}

int64_t LargestFall(LevelSpan levels, const std::vector<int64_t>& retained) {
  int64_t fall_bytes = 0;
  for (size_t i = 0; i < levels.size(); ++i) {
    fall_bytes = std::max(fall_bytes, levels[i].bytes - retained[i]);
  }
  return fall_bytes;
}

size_t LongestInterval(absl::Span<const size_t> rises) {
  size_t periods = 0;
  for (size_t i = 1; i < rises.size(); ++i) periods = std::max(periods, rises[i] - rises[i - 1]);
  return periods;
}

// Growth has stopped if the flat time at the end is over twice the longest interval between rises.
// A leak that rises every 10 periods may thus end with 20 flat ones, but a cache that rose in every
// period may end with only 2. Brief growth after such a pause may be one unusually long request.
bool HasStopped(absl::Span<const size_t> rises, size_t last_period) {
  size_t longest = 0;
  for (size_t i = 1; i < rises.size(); ++i) {
    const size_t interval = rises[i] - rises[i - 1];
    if (i >= kMinRisesBeforePause && interval > 2 * longest &&
        last_period - rises[i] < interval / 2)
      return true;
    longest = std::max(longest, interval);
  }
  return last_period - rises.back() > 2 * longest;
}

bool RisesEvenly(absl::Span<const int64_t> retained) {
  const size_t periods = retained.size() - 1;
  std::array<double, kParts> rates{};
  for (size_t part = 0; part < kParts; ++part) {
    const size_t from = periods * part / kParts;
    const size_t to = periods * (part + 1) / kParts;
    rates[part] =
        static_cast<double>(retained[to] - retained[from]) / static_cast<double>(to - from);
  }
  // The slowest third must grow at least a quarter as fast as the fastest, which rules out a single
  // jump. The last third must grow at least half as fast as the first, which rules out a cache that
  // slows down as it fills.
  return 4 * *absl::c_min_element(rates) >= *absl::c_max_element(rates) &&
         2 * rates.back() >= rates.front();
}

}  // namespace

std::optional<Trend> FindTrend(const Levels& all_levels) {
  const LevelSpan levels = LevelSpan(all_levels).subspan(all_levels.size() / 4);
  // At least four levels must remain, which takes five periods.
  if (levels.size() <= kParts) return std::nullopt;
  const std::vector<int64_t> retained = Retained(levels);
  std::vector<size_t> rises;
  for (size_t i = 1; i < retained.size(); ++i) {
    if (retained[i] != retained[i - 1]) rises.push_back(i);
  }
  if (rises.size() < kParts || HasStopped(rises, retained.size() - 1)) return std::nullopt;
  Trend trend;
  trend.rises = rises.size();
  // A leak may begin late, so the trend starts one longest interval before the first rise.
  const size_t start = rises[0] - std::min(rises[0], LongestInterval(rises));
  trend.periods = retained.size() - 1 - start;
  trend.bytes = retained.back() - retained[start];
  trend.from_ns = levels[start].time_ns;
  trend.duration_ns = levels.back().time_ns - trend.from_ns;
  // The trend must span a third of the periods. A fall of over a quarter of the growth means that
  // the memory is released now and then, as when a cache is emptied.
  if (3 * trend.periods < retained.size() || LargestFall(levels, retained) > trend.bytes / 4 ||
      !RisesEvenly(absl::MakeConstSpan(retained).subspan(start))) {
    return std::nullopt;
  }
  return trend;
}

}  // namespace gpuscope::analysis
