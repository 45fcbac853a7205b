#include "tools/analysis/context.h"

#include "core/model/call_classifier.h"

namespace gpuscope::analysis {
namespace {

std::vector<cuda_api::CallRole> RolesOfCalls(const format::Records& records) {
  model::CallClassifier classifier(records);
  std::vector<cuda_api::CallRole> roles;
  roles.reserve(records.calls.size());
  for (const format::Call& call : records.calls) roles.push_back(classifier.Classify(call).role);
  return roles;
}

absl::btree_map<uint32_t, model::IntervalSet> BusyTimes(const model::Trace& trace) {
  absl::btree_map<uint32_t, model::IntervalSet> busy;
  absl::btree_map<uint32_t, size_t> counts;
  for (const format::Operation& operation : trace.records.operations) {
    ++counts[trace.ShapeOf(operation).device];
  }
  // Reserve for the worst case. A vector that grows briefly holds two copies, whereas unused
  // capacity is never touched and so costs no physical memory.
  for (const auto& [device, count] : counts) busy[device].Reserve(count);
  for (const format::Operation& operation : trace.records.operations) {
    busy[trace.ShapeOf(operation).device].Add(operation);
  }
  return busy;
}

}  // namespace

const model::IntervalSet& AnalysisContext::BusyTime(uint32_t device) const {
  static const auto* const never = new model::IntervalSet();
  const auto found = busy.find(device);
  return found == busy.end() ? *never : found->second;
}

AnalysisContext::AnalysisContext(const model::Trace& of, uint32_t position,
                                 absl::string_view step_name)
    : trace(of),
      process(position),
      call_role(RolesOfCalls(of.records)),
      steps(FindSteps(of, step_name)),
      idle(SplitIdle(of, call_role)),
      busy(BusyTimes(of)) {}

}  // namespace gpuscope::analysis
