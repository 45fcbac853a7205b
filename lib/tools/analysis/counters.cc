#include "tools/analysis/counters.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/base/casts.h"
#include "absl/container/btree_map.h"

namespace gpuscope::analysis {

std::vector<CounterStats> MeasureCounters(const model::Trace& trace, uint32_t process) {
  struct Seen {
    CounterStats stats;
    int64_t last_ns = 0;
  };
  absl::btree_map<absl::string_view, Seen> by_name;
  for (const format::Counter& counter : trace.records.counters) {
    const auto value = absl::bit_cast<double>(counter.value_bits);
    if (!std::isfinite(value)) continue;
    const absl::string_view name = trace.records.strings[counter.name];
    auto& [stats, last_ns] = by_name[name];
    if (stats.count == 0) stats = {process, std::string(name), 0, value, value, value};
    ++stats.count;
    stats.min = std::min(stats.min, value);
    stats.max = std::max(stats.max, value);
    if (counter.time_ns < last_ns) continue;
    last_ns = counter.time_ns;
    stats.last = value;
  }
  std::vector<CounterStats> rows;
  rows.reserve(by_name.size());
  for (auto& [name, seen] : by_name) rows.push_back(std::move(seen.stats));
  return rows;
}

}  // namespace gpuscope::analysis
