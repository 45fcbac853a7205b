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

}  // namespace

Subject::Subject(const model::Trace& of, uint32_t position, absl::string_view step_name)
    : trace(of),
      process(position),
      call_role(RolesOfCalls(of.records)),
      steps(FindSteps(of, step_name)),
      idle(SplitIdle(of, call_role)) {}

}  // namespace gpuscope::analysis
