#include "analysis/subject.h"

#include <optional>

namespace gpuscope::analysis {
namespace {

std::vector<base::CallRole> RolesOfCalls(const format::Records& records) {
  std::vector<std::optional<base::CallRole>> by_name(records.strings.size());
  std::vector<base::CallRole> roles;
  roles.reserve(records.calls.size());
  for (const format::Call& call : records.calls) {
    std::optional<base::CallRole>& role = by_name[call.name];
    if (!role) role = base::RoleOfCall(records.strings[call.name]);
    roles.push_back(*role);
  }
  return roles;
}

absl::btree_map<uint32_t, Coverage> BusyTimes(const model::Trace& trace) {
  absl::btree_map<uint32_t, Coverage> busy;
  absl::btree_map<uint32_t, size_t> counts;
  for (const format::Operation& operation : trace.records.operations) {
    ++counts[trace.ShapeOf(operation).device];
  }
  // Growing would hold the runs twice, and room that stays unused is never touched.
  for (const auto& [device, count] : counts) busy[device].Reserve(count);
  for (const format::Operation& operation : trace.records.operations) {
    busy[trace.ShapeOf(operation).device].Add(operation);
  }
  return busy;
}

}  // namespace

const Coverage& Subject::BusyTime(uint32_t device) const {
  static const auto* const never = new Coverage();
  const auto found = busy.find(device);
  return found == busy.end() ? *never : found->second;
}

Subject::Subject(const model::Trace& of, uint32_t position, absl::string_view step_name)
    : trace(of),
      process(position),
      call_role(RolesOfCalls(of.records)),
      steps(FindSteps(of, step_name)),
      idle(SplitIdle(of, call_role)),
      busy(BusyTimes(of)) {}

}  // namespace gpuscope::analysis
