#include "tools/analysis/memory/memory.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/base/tally.h"
#include "core/model/left_out.h"
#include "tools/analysis/memory/growth.h"
#include "tools/analysis/memory/levels.h"

namespace gpuscope::analysis {
namespace {

// Parallel to levels.categories.
std::vector<MemoryUse> MeasurePlaces(const AnalysisContext& context, const MemoryLevels& levels) {
  std::vector<MemoryUse> uses;
  uses.reserve(levels.places.size());
  for (const MemoryPlace& place : levels.places) {
    MemoryUse& use = uses.emplace_back();
    use.process = context.process;
    use.account = place.account;
    use.account.bytes = Last(place.live);
    use.backing = place.backing;
    use.peak_bytes = Peak(place.live);
    if (place.reserved.empty()) continue;
    use.pool_peak_bytes = Peak(place.reserved);
    use.pool_bytes = Last(place.reserved);
  }
  for (size_t row = 0; row < levels.change_place.size(); ++row) {
    const model::MemoryChange& change = context.trace.memory.changes[row];
    if (IsOpeningBalance(context.trace, change.time_ns)) continue;
    MemoryUse& use = uses[levels.change_place[row]];
    ++(change.frees ? use.frees : use.allocations);
    if (!change.frees) base::Accumulate(use.allocated_bytes, change.bytes);
  }
  return uses;
}

// Appends `categories` to `all` in the order of the report, and returns the index that each one got
// there.
std::vector<uint32_t> AppendInOrder(std::vector<MemoryUse> uses, std::vector<MemoryUse>& all) {
  const auto rank = [&](uint32_t id) {
    const MemoryUse& use = uses[id];
    const bool inside = use.backing != pb::MEMORY_UNKNOWN;
    return std::tuple(use.account.device, inside ? use.backing : use.account.kind, inside,
                      absl::string_view(use.account.allocator));
  };
  std::vector<uint32_t> order(uses.size());
  absl::c_iota(order, 0);
  absl::c_stable_sort(order, [&](uint32_t a, uint32_t b) { return rank(a) < rank(b); });
  std::vector<uint32_t> positions(uses.size());
  for (const uint32_t id : order) {
    positions[id] = static_cast<uint32_t>(all.size());
    all.push_back(std::move(uses[id]));
  }
  return positions;
}

void AppendHolders(std::vector<MemoryHolder> holders, const std::vector<uint32_t>& use_of_place,
                   std::vector<MemoryHolder>& all) {
  for (MemoryHolder& holder : holders) {
    holder.use = use_of_place[holder.use];
    all.push_back(std::move(holder));
  }
}

DeviceMemory MeasureDevice(uint32_t process, uint32_t index, const DeviceLevels& levels) {
  DeviceMemory device;
  device.process = process;
  device.device = index;
  device.peak_bytes = Peak(levels.allocated);
  device.live_bytes = Last(levels.allocated);
  if (levels.used.empty()) return device;
  size_t highest = 0;
  for (size_t i = 0; i < levels.used.size(); ++i) {
    // The last of equal samples wins. The first may have been taken just before its allocation was
    // recorded, and would show that allocation as unexplained.
    if (levels.used[i].bytes >= levels.used[highest].bytes) highest = i;
  }
  device.used_peak_bytes = levels.used[highest].bytes;
  device.used_bytes = Last(levels.used);
  device.device_wide = levels.device_wide;
  if (levels.unexplained.empty()) return device;
  device.unexplained_bytes = std::max<int64_t>(levels.unexplained[highest].bytes, 0);
  return device;
}

}  // namespace

std::vector<Finding> MeasureMemory(const AnalysisContext& context, MemorySummary& summary) {
  const MemoryLevels levels = FollowMemory(context.trace);
  const std::vector<uint32_t> use_of_place =
      AppendInOrder(MeasurePlaces(context, levels), summary.uses);
  AppendHolders(HoldersByScope(context.trace, levels), use_of_place, summary.by_scope);
  AppendHolders(HoldersByStack(context.trace, levels), use_of_place, summary.by_stack);
  for (const auto& [index, device] : levels.devices) {
    summary.devices.push_back(MeasureDevice(context.process, index, device));
    summary.devices.back().knows_allocations =
        !model::LeftOut(context.trace.state, base::Detail::kMemory);
  }
  return FindMemoryGrowth(context, levels);
}

}  // namespace gpuscope::analysis
