#include "core/events/graph_updates.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "absl/algorithm/container.h"

namespace gpuscope::events {

void GraphUpdates::Add(uint32_t executable, uint32_t source, uint64_t correlation) {
  sources_[{executable, correlation}] = correlation == 0 ? kUnknownGraph : source;
  if (sources_.size() > max_updates_) MakeRoom();
}

void GraphUpdates::AddUnknown(uint32_t last_executable) {
  last_unknown_executable_ = std::max(last_unknown_executable_, last_executable);
}

// Forgets what only the launches before the median update would need, and then the oldest graphs.
void GraphUpdates::MakeRoom() {
  std::vector<uint64_t> correlations;
  correlations.reserve(sources_.size());
  for (const auto& [key, source] : sources_) correlations.push_back(key.second);
  const auto median = correlations.begin() + static_cast<std::ptrdiff_t>(correlations.size() / 2);
  absl::c_nth_element(correlations, median);
  complete_from_correlation_ = std::max(complete_from_correlation_, *median);
  for (auto update = sources_.begin(); update != sources_.end();) {
    const auto next = std::next(update);
    const bool is_replaced = next != sources_.end() && next->first.first == update->first.first &&
                             next->first.second <= *median;
    update = is_replaced ? sources_.erase(update) : next;
  }
  for (; sources_.size() > max_updates_ / 4 * 3; sources_.erase(sources_.begin())) {
    AddUnknown(sources_.begin()->first.first);
  }
}

std::optional<uint32_t> GraphUpdates::SourceAt(uint32_t executable, uint64_t correlation) const {
  const auto later = sources_.lower_bound({executable, correlation});
  const bool has_earlier = later != sources_.begin() && std::prev(later)->first.first == executable;
  const bool has_later = later != sources_.end() && later->first.first == executable;
  if (correlation < complete_from_correlation_ && (has_earlier || has_later)) return kUnknownGraph;
  if (has_earlier) return std::prev(later)->second;
  if (executable <= last_unknown_executable_) return kUnknownGraph;
  return std::nullopt;
}

}  // namespace gpuscope::events
