#include "tools/analysis/pauses.h"

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/steps/names.h"

namespace gpuscope::analysis {

model::IntervalSet LoadingTimes(const format::Records& records) {
  std::vector<format::Interval> times;
  absl::flat_hash_map<uint32_t, bool> loads;  // by name
  for (const format::Overhead& overhead : records.overheads) {
    const auto [known, is_new] = loads.try_emplace(overhead.name);
    if (is_new) known->second = ContainsAny(records.strings[overhead.name], {"loading", "compil"});
    if (known->second) times.push_back(overhead);
  }
  return model::IntervalSet(std::move(times));
}

absl::flat_hash_set<uint32_t> FirstLaunches(const model::Trace& trace) {
  absl::flat_hash_set<uint32_t> calls;
  std::vector<bool> has_run(trace.records.strings.size());
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const format::Shape& shape = trace.ShapeOf(trace.records.operations[row]);
    if (shape.kind != pb::OPERATION_KERNEL || has_run[shape.name]) continue;
    has_run[shape.name] = true;
    calls.insert(trace.operation_call[row]);
  }
  return calls;
}

model::IntervalSet GarbageCollections(const model::Trace& trace) {
  std::vector<format::Interval> times;
  for (uint32_t row = 0; trace.state.has_python() && row < trace.records.scopes.size(); ++row) {
    if (IsGarbageCollection(trace, row)) times.push_back(trace.records.scopes[row]);
  }
  return model::IntervalSet(std::move(times));
}

}  // namespace gpuscope::analysis
