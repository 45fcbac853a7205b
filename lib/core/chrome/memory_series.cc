#include "core/chrome/memory_series.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "core/model/names.h"

namespace gpuscope::chrome {
namespace {

std::string SeriesName(const model::MemoryAccount& account) {
  if (account.kind == pb::MEMORY_TRACKED) return absl::StrCat(account.allocator, " memory");
  if (account.device != format::kNoId) return "Memory";
  return absl::StrCat(model::MemoryKindName(account.kind), " memory");
}

}  // namespace

std::vector<MemorySeries> MemorySeriesOf(const model::Trace& trace, int64_t start_ns) {
  using Points = decltype(MemorySeries::points);
  std::map<std::pair<uint32_t, std::string>, Points> by_name;
  const auto add = [](Points& points, int64_t time_ns, int64_t bytes) {
    points.emplace_back(time_ns, bytes + (points.empty() ? 0 : points.back().second));
  };
  std::vector<Points*> of_account;
  for (const model::MemoryAccount& account : trace.memory.accounts) {
    Points& points = *of_account.emplace_back(&by_name[{account.device, SeriesName(account)}]);
    if (account.bytes == 0) continue;
    if (points.empty()) points.emplace_back(start_ns, 0);
    points.front().second += account.bytes;
  }
  for (const model::MemoryChange& change : trace.memory.changes) {
    add(*of_account[change.account], change.time_ns, change.bytes);
  }
  for (const format::MemorySample& sample : trace.records.memory_samples) {
    const char* const name = sample.device_wide != 0 ? "Used by all processes" : "Used";
    by_name[{sample.device, name}].emplace_back(sample.time_ns,
                                                std::min<uint64_t>(sample.used_bytes, INT64_MAX));
  }
  std::vector<MemorySeries> series;
  for (auto& [key, points] : by_name) {
    if (!points.empty()) series.push_back({key.first, key.second, std::move(points)});
  }
  return series;
}

}  // namespace gpuscope::chrome
