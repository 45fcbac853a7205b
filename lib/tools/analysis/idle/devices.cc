#include "tools/analysis/idle/devices.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/strings/escaping.h"
#include "core/model/names.h"

namespace gpuscope::analysis {
namespace {

std::string FormatUuid(const std::string& bytes) {
  if (bytes.size() != 16) return "";
  std::string text = absl::BytesToHexString(bytes);
  for (const size_t dash : {20, 16, 12, 8}) text.insert(dash, "-");
  return "GPU-" + text;
}

struct DeviceAccumulator {
  DeviceStats stats;
  absl::btree_set<uint32_t> streams;
};

void AddIdleTime(const AnalysisContext& context, const IdleTotals& totals, DeviceStats& stats) {
  stats.idle_ns = totals.all_ns;
  stats.steady_idle_ns = totals.steady_ns;
  std::vector<std::pair<uint32_t, int64_t>> paths(totals.host_code_ns.begin(),
                                                  totals.host_code_ns.end());
  // With a scope for each device, each device's list would be as long as the list of devices.
  if (!context.idle.summed.empty() && paths.size() > GapSummer::kMaxPaths) {
    absl::c_nth_element(paths, paths.begin() + GapSummer::kMaxPaths,
                        [](const auto& a, const auto& b) {
                          return std::pair(b.second, a.first) < std::pair(a.second, b.first);
                        });
    paths.resize(GapSummer::kMaxPaths);
  }
  for (const auto& [path, ns] : paths) {
    stats.host_code_ns[model::PathName(context.trace.records, path)] += ns;
  }
}

}  // namespace

std::vector<DeviceStats> MeasureDevices(const AnalysisContext& context) {
  const model::Trace& trace = context.trace;
  absl::btree_map<uint32_t, DeviceAccumulator> by_device;
  for (const pb::Device& device : trace.state.devices()) {
    by_device[device.index()].stats.name = device.name();
    by_device[device.index()].stats.uuid = FormatUuid(device.uuid());
  }
  std::vector<uint64_t> runs(trace.records.shapes.size());  // by shape
  for (const format::Operation& operation : trace.records.operations) ++runs[operation.shape];
  for (uint32_t id = 0; id < runs.size(); ++id) {
    if (runs[id] == 0) continue;
    DeviceAccumulator& sums = by_device[trace.records.shapes[id].device];
    sums.stats.operations += runs[id];
    sums.streams.insert(trace.records.shapes[id].stream);
  }
  for (const auto& [device, busy] : context.busy) {
    DeviceStats& stats = by_device[device].stats;
    stats.busy_ns = busy.total_ns();
    stats.span_ns = busy.runs().back().end_ns() - busy.runs().front().start_ns;
  }
  for (const auto& [device, pieces] : context.idle.pieces)
    AddIdleTime(context, SumPieces(trace, context.steps, pieces), by_device[device].stats);
  for (const auto& [device, totals] : context.idle.summed)
    AddIdleTime(context, totals, by_device[device].stats);
  std::vector<DeviceStats> devices;
  devices.reserve(by_device.size());
  for (auto& [index, sums] : by_device) {
    sums.stats.index = index;
    sums.stats.streams.assign(sums.streams.begin(), sums.streams.end());
    devices.push_back(std::move(sums.stats));
  }
  return devices;
}

}  // namespace gpuscope::analysis
