#include "tools/analysis/idle/devices.h"

#include <algorithm>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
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

struct DeviceSweep {
  DeviceUse use;
  absl::btree_set<uint32_t> streams;
  absl::flat_hash_map<uint32_t, int64_t> host_code_ns;  // by path
};

void AddIdleTime(const AnalysisContext& context, const IdlePieces& pieces, DeviceSweep& sweep) {
  for (const IdlePiece& piece : pieces) {
    const auto cause = static_cast<size_t>(piece.cause);
    sweep.use.idle_ns[cause] += piece.duration_ns;
    if (context.steps.IsSteady(piece.start_ns))
      sweep.use.steady_idle_ns[cause] += piece.duration_ns;
    if (piece.cause == IdleCause::kHostCode) {
      sweep.host_code_ns[context.trace.PathOfScope(piece.scope)] += piece.duration_ns;
    }
  }
}

}  // namespace

std::vector<DeviceUse> MeasureDevices(const AnalysisContext& context) {
  const model::Trace& trace = context.trace;
  absl::btree_map<uint32_t, DeviceSweep> sweeps;
  for (const pb::Device& device : trace.state.devices()) {
    sweeps[device.index()].use.name = device.name();
    sweeps[device.index()].use.uuid = FormatUuid(device.uuid());
  }
  std::vector<uint64_t> runs(trace.records.shapes.size());  // by shape
  for (const format::Operation& operation : trace.records.operations) ++runs[operation.shape];
  for (uint32_t id = 0; id < runs.size(); ++id) {
    if (runs[id] == 0) continue;
    DeviceSweep& sweep = sweeps[trace.records.shapes[id].device];
    sweep.use.operations += runs[id];
    sweep.streams.insert(trace.records.shapes[id].stream);
  }
  for (const auto& [device, busy] : context.busy) {
    DeviceUse& use = sweeps[device].use;
    use.busy_ns = busy.total_ns();
    use.span_ns = busy.runs().back().end_ns() - busy.runs().front().start_ns;
  }
  for (const auto& [device, pieces] : context.idle.pieces)
    AddIdleTime(context, pieces, sweeps[device]);
  std::vector<DeviceUse> devices;
  devices.reserve(sweeps.size());
  for (auto& [index, sweep] : sweeps) {
    sweep.use.index = index;
    for (const auto& [path, ns] : sweep.host_code_ns) {
      sweep.use.host_code_ns[model::PathName(trace.records, path)] += ns;
    }
    sweep.use.streams.assign(sweep.streams.begin(), sweep.streams.end());
    devices.push_back(std::move(sweep.use));
  }
  return devices;
}

}  // namespace gpuscope::analysis
