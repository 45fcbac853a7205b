#include "tools/analysis/health/health.h"

#include <iterator>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/devices.h"
#include "core/model/left_out.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/health/unclosed_scopes.h"
#include "tools/analysis/lost_records.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

Finding UnfinishedWorkFinding(const model::Trace& trace, const format::Operation& oldest,
                              uint32_t call, uint64_t count) {
  const format::Records& records = trace.records;
  const format::Shape& shape = trace.ShapeOf(oldest);
  evidence::UnfinishedOperation operation;
  operation.name = model::OperationName(records, shape);
  if (call != kNoRow) operation.call = std::string(records.strings[records.calls[call].name]);
  operation.device = shape.device;
  operation.later_operations = count - 1;
  Finding finding(FindingKind::kUnfinishedWork, std::move(operation));
  finding.count = count;
  if (call != kNoRow) {
    finding.worst = OccurrenceBetween(records.calls[call].start_ns, trace.state.until_ns(),
                                      records.calls[call].thread, shape.device);
    finding.worst->call = call;
    finding.scope = model::PathName(records, trace.PathOfScope(trace.call_scope[call]));
    finding.stack = StackOrScopeLine(trace, trace.call_stack[call], trace.call_scope[call]);
  }
  return finding;
}

// One finding for each device, about its oldest unfinished operation, since the others may only be
// waiting for that one. The oldest has the lowest correlation id and then the lowest graph node.
std::vector<Finding> FindUnfinishedWork(const model::Trace& trace) {
  if (trace.records.unfinished.empty()) return {};
  absl::btree_map<uint32_t, std::vector<const format::Operation*>> by_device;
  for (const format::Operation& operation : trace.records.unfinished) {
    by_device[trace.ShapeOf(operation).device].push_back(&operation);
  }
  absl::flat_hash_map<uint64_t, uint32_t> calls;  // by correlation id
  for (uint32_t row = 0; row < trace.records.calls.size(); ++row) {
    const uint64_t correlation = trace.records.calls[row].correlation;
    if (correlation != 0) calls.try_emplace(correlation, row);
  }
  std::vector<Finding> findings;
  for (const auto& [device, operations] : by_device) {
    const format::Operation& oldest = **absl::c_min_element(operations, [](auto* a, auto* b) {
      return std::pair(a->correlation, a->graph_node) < std::pair(b->correlation, b->graph_node);
    });
    const auto call = calls.find(oldest.correlation);
    findings.push_back(UnfinishedWorkFinding(
        trace, oldest, call == calls.end() ? kNoRow : call->second, operations.size()));
  }
  return findings;
}

std::vector<Finding> FindUnusedDevices(const model::Trace& trace) {
  if (LostCudaRecords(trace) || LostAny(trace, {base::Loss::kCutShort})) return {};
  // A device may seem unused only because its work was left out. A graph that is traced as a whole
  // names only the device on which it began.
  if (model::LeftOutTransfers(trace.state) ||
      model::LeftOut(trace.state, base::Detail::kGraphNodes))
    return {};
  const absl::btree_set<uint32_t> working = model::ActiveDevices(trace.records);
  absl::btree_set<uint32_t> unused;
  for (const pb::Context& context : trace.state.contexts()) {
    if (!working.contains(context.device())) unused.insert(context.device());
  }
  // If no device has work, the capture just covers a quiet time.
  if (working.empty() || unused.empty()) return {};
  Finding finding(FindingKind::kUnusedDevice,
                  evidence::UnusedDevices{{unused.begin(), unused.end()}});
  finding.count = unused.size();
  return {finding};
}

}  // namespace

std::vector<Finding> CheckHealth(const AnalysisContext& context) {
  // A snapshot ends while work is in flight, and is too short to show that a device is never used.
  if (context.trace.state.has_snapshot()) return FindUnclosedScopes(context.trace);
  std::vector<Finding> findings;
  for (const auto find : {FindUnfinishedWork, FindUnclosedScopes, FindUnusedDevices}) {
    absl::c_move(find(context.trace), std::back_inserter(findings));
  }
  return findings;
}

}  // namespace gpuscope::analysis
