#include "tools/analysis/ranks/communication.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/interval_set.h"

namespace gpuscope::analysis {

Communication MeasureCommunication(const AnalysisContext& context) {
  const model::Trace& trace = context.trace;
  const std::vector<format::Operation>& operations = trace.records.operations;
  Communication result;
  result.exposed_ns.resize(operations.size());
  for (const auto& [device, busy] : context.busy) result.devices[device].busy_ns = busy.total_ns();
  const auto communicates = [&](const format::Operation& operation) {
    return Communicates(trace.ShapeOf(operation));
  };
  if (absl::c_none_of(operations, communicates)) return result;

  absl::flat_hash_map<uint32_t, model::IntervalSet> computing, communicating;  // by device
  for (const format::Operation& operation : operations) {
    const format::Shape& shape = trace.ShapeOf(operation);
    if (Computes(shape)) computing[shape.device].Add(operation);
  }
  for (size_t row = 0; row < operations.size(); ++row) {
    if (!communicates(operations[row])) continue;
    const uint32_t device = trace.ShapeOf(operations[row]).device;
    const format::Interval added = communicating[device].Add(operations[row]);
    result.exposed_ns[row] = added.duration_ns - computing[device].Within(added);
    result.devices[device].communication_ns += added.duration_ns;
    result.devices[device].exposed_ns += result.exposed_ns[row];
  }
  return result;
}

}  // namespace gpuscope::analysis
