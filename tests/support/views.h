// Plain views of a trace, for comparing with what a test expects.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::testing {

using Counts = std::map<std::string, int>;

// How many scopes, ranges and marks there are on each path.
Counts ScopeCounts(const model::Trace& trace);

// How many GPU operations there are of each "PATH: NAME". A kernel's name loses its parameters.
Counts OperationCounts(const model::Trace& trace);

// The first scope with this path. Fails the test if there is none.
const format::Scope& ScopeAt(const model::Trace& trace, const std::string& path);

// Its arguments as "key=value", with text in quotes.
std::vector<std::string> ArgumentsOf(const model::Trace& trace, const format::Scope& scope);

// The row of a list in a JSON report whose `key` is `value`. Fails the test if there is none.
const nlohmann::json& RowWhere(const nlohmann::json& list, const std::string& key,
                               const nlohmann::json& value);

// The events of a Chrome trace that have this category.
std::vector<nlohmann::json> EventsIn(const nlohmann::json& chrome, const std::string& category);

// Expects exactly the kernels, copies, memsets and syncs that the simulator logged, each with the
// same name, device, stream, correlation id, size and times, and each with its launch call.
void ExpectSameWorkAsLog(const model::Trace& trace, const std::vector<nlohmann::json>& log);

}  // namespace gpuscope::testing
