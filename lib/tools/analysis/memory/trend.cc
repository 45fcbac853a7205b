#include "tools/analysis/memory/trend.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"

namespace gpuscope::analysis {
namespace {

// The rate of growth is compared between this many parts. Each part needs a period and a rise.
constexpr size_t kParts = 3;

using Minima = absl::Span<const Level>;

// For each period, the bytes that are never freed afterwards: the lowest level from there on. The
// minima 4, 9, 6, 8 give 4, 6, 6, 8, so the result never falls.
std::vector<int64_t> Retained(Minima minima) {
  std::vector<int64_t> retained(minima.size());
  int64_t lowest_bytes = INT64_MAX;
  for (size_t i = minima.size(); i-- > 0;) {
    retained[i] = lowest_bytes = std::min(lowest_bytes, minima[i].bytes);
  }
  return retained;
}

int64_t LargestFall(Minima minima, const std::vector<int64_t>& retained) {
  int64_t fall_bytes = 0;
  for (size_t i = 0; i < minima.size(); ++i) {
    fall_bytes = std::max(fall_bytes, minima[i].bytes - retained[i]);
  }
  return fall_bytes;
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

Levels PeriodMinima(const Levels& levels, const std::vector<int64_t>& edges_ns) {
  Levels minima;
  auto next = levels.begin();
  int64_t bytes = 0;
  for (size_t i = 0; i + 1 < edges_ns.size(); ++i) {
    for (; next != levels.end() && next->time_ns < edges_ns[i]; ++next) bytes = next->bytes;
    Level& minimum = minima.emplace_back(Level{edges_ns[i], bytes});
    for (; next != levels.end() && next->time_ns < edges_ns[i + 1]; ++next) {
      bytes = next->bytes;
      minimum.bytes = std::min(minimum.bytes, bytes);
    }
  }
  return minima;
}

std::optional<Trend> FindTrend(const Levels& all_minima) {
  const Minima minima = Minima(all_minima).subspan(all_minima.size() / 4);
  // At least four minima must remain, which takes five periods.
  if (minima.size() <= kParts) return std::nullopt;
  const std::vector<int64_t> retained = Retained(minima);
  Trend trend;
  size_t first_rise = 0;
  size_t last_rise = 0;
  size_t longest_interval = 0;
  for (size_t i = 1; i < retained.size(); ++i) {
    if (retained[i] == retained[i - 1]) continue;
    if (trend.rises++ == 0) {
      first_rise = i;
    } else {
      longest_interval = std::max(longest_interval, i - last_rise);
    }
    last_rise = i;
  }
  // It takes three rises, and growth must not have stopped. It has stopped if the flat time at the
  // end is over twice the longest interval between rises. A leak that rises every 10 periods may
  // thus end with 20 flat ones, but a cache that rose in every period may end with only 2.
  if (trend.rises < kParts || retained.size() - 1 - last_rise > 2 * longest_interval) {
    return std::nullopt;
  }
  // A leak may begin late, so the trend starts one longest interval before the first rise.
  const size_t start = first_rise - std::min(first_rise, longest_interval);
  trend.periods = retained.size() - 1 - start;
  trend.bytes = retained.back() - retained[start];
  trend.from_ns = minima[start].time_ns;
  trend.duration_ns = minima.back().time_ns - trend.from_ns;
  // The trend must span a third of the periods. A fall of over a quarter of the growth means that
  // the memory is released now and then, as when a cache is emptied.
  if (3 * trend.periods < retained.size() || LargestFall(minima, retained) > trend.bytes / 4 ||
      !RisesEvenly(absl::MakeConstSpan(retained).subspan(start))) {
    return std::nullopt;
  }
  return trend;
}

}  // namespace gpuscope::analysis
