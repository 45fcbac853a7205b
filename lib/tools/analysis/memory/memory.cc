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
std::vector<MemoryStats> MeasureCategories(const AnalysisContext& context,
                                           const MemoryLevels& levels) {
  std::vector<MemoryStats> categories;
  categories.reserve(levels.categories.size());
  for (const MemoryCategory& category : levels.categories) {
    MemoryStats& stats = categories.emplace_back();
    stats.process = context.process;
    stats.account = category.account;
    stats.account.bytes = Last(category.live);
    stats.backing = category.backing;
    stats.peak_bytes = Peak(category.live);
    if (category.reserved.empty()) continue;
    stats.pool_peak_bytes = Peak(category.reserved);
    stats.pool_bytes = Last(category.reserved);
  }
  for (size_t row = 0; row < levels.change_category.size(); ++row) {
    const model::MemoryChange& change = context.trace.memory.changes[row];
    if (IsRestatedAtSnapshotStart(context.trace, change.time_ns)) continue;
    MemoryStats& stats = categories[levels.change_category[row]];
    ++(change.frees ? stats.frees : stats.allocations);
    if (!change.frees) base::Accumulate(stats.allocated_bytes, change.bytes);
  }
  return categories;
}

// Appends `categories` to `all` in the order of the report, and returns the index that each one got
// there.
std::vector<uint32_t> AppendInOrder(std::vector<MemoryStats> categories,
                                    std::vector<MemoryStats>& all) {
  const auto rank = [&](uint32_t id) {
    const MemoryStats& stats = categories[id];
    const bool inside = stats.backing != pb::MEMORY_UNKNOWN;
    return std::tuple(stats.account.device, inside ? stats.backing : stats.account.kind, inside,
                      absl::string_view(stats.account.allocator));
  };
  std::vector<uint32_t> order(categories.size());
  absl::c_iota(order, 0);
  absl::c_stable_sort(order, [&](uint32_t a, uint32_t b) { return rank(a) < rank(b); });
  std::vector<uint32_t> positions(categories.size());
  for (const uint32_t id : order) {
    positions[id] = static_cast<uint32_t>(all.size());
    all.push_back(std::move(categories[id]));
  }
  return positions;
}

void AppendHolders(std::vector<MemoryHolder> holders, const std::vector<uint32_t>& summary_index,
                   std::vector<MemoryHolder>& all) {
  for (MemoryHolder& holder : holders) {
    holder.category = summary_index[holder.category];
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
  const MemoryLevels levels = ComputeMemoryLevels(context.trace);
  const std::vector<uint32_t> summary_index =
      AppendInOrder(MeasureCategories(context, levels), summary.categories);
  AppendHolders(HoldersByScope(context.trace, levels), summary_index, summary.by_scope);
  AppendHolders(HoldersByStack(context.trace, levels), summary_index, summary.by_stack);
  for (const auto& [index, device] : levels.devices) {
    summary.devices.push_back(MeasureDevice(context.process, index, device));
    summary.devices.back().knows_allocations =
        !model::LeftOut(context.trace.state, base::Detail::kMemory);
  }
  return FindMemoryGrowth(context, levels);
}

}  // namespace gpuscope::analysis
