// Reads the ids of requests from the arguments of scopes.
#pragma once

#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/model/arguments.h"
#include "core/model/trace.h"
#include "tools/analysis/serving/step_arguments.h"
#include "tools/analysis/steps/names.h"

namespace gpuscope::analysis {

// A number under "requests" is a count. A plain "id" counts only on a scope named for a request.
inline bool NamesRequests(const format::Records& records, const format::Scope& scope,
                          const format::Argument& argument) {
  constexpr absl::string_view kKeys[] = {"request", "request_id", "request_ids", "requestid", "req",
                                         "req_id",  "req_ids",    "rid",         "rids"};
  const auto key_is = [&](absl::string_view key) {
    return absl::EqualsIgnoreCase(records.strings[argument.key], key);
  };
  return absl::c_any_of(kKeys, key_is) ||
         (key_is("requests") && argument.type == pb::ARGUMENT_TEXT) ||
         (key_is("id") &&
          ContainsAny(records.strings[records.sites[scope.site].name], {"request"}));
}

inline std::vector<std::string> RequestIdsOf(const format::Records& records,
                                             const format::Scope& scope) {
  std::vector<std::string> ids;
  for (const format::Argument& argument : model::ArgumentsOf(records, scope)) {
    if (!NamesRequests(records, scope, argument)) continue;
    for (std::string& id : ValuesOf(records, argument)) ids.push_back(std::move(id));
  }
  return ids;
}

// Those of the innermost scope that has any, from the scope in `row` outwards.
inline std::vector<std::string> RequestIdsAround(const model::Trace& trace, uint32_t row) {
  std::vector<std::string> ids;
  for (; row != model::kNoRow && ids.empty(); row = trace.scope_parent[row])
    ids = RequestIdsOf(trace.records, trace.records.scopes[row]);
  return ids;
}

}  // namespace gpuscope::analysis
