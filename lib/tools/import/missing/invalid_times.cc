#include "tools/import/missing/invalid_times.h"

#include <algorithm>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/base/clock.h"

namespace gpuscope::import {
namespace {

// No record of a real trace lies this far from all the host's records.
constexpr int64_t kMaxDistanceNs = 3600 * base::kSecondNs;
// A longer duration is the difference between a real time and a missing one.
constexpr int64_t kMaxOperationNs = 1000 * kMaxDistanceNs;
// The most by which an operation at time 0 may seem to start before its launch.
constexpr int64_t kMaxSkewNs = base::kMillisecondNs;

// The time that some rows cover, without those that start at 0.
struct CoveredTime {
  template <class Rows>
  void Add(const Rows& rows) {
    for (const format::Interval& row : rows) {
      if (row.start_ns == 0) continue;
      first_ns = std::min(first_ns, row.start_ns);
      last_ns = std::max(last_ns, row.end_ns());
    }
  }
  bool IsFarFrom(int64_t time_ns) const {
    return !empty() && (time_ns < first_ns - kMaxDistanceNs || time_ns > last_ns + kMaxDistanceNs);
  }
  bool empty() const { return first_ns > last_ns; }

  int64_t first_ns = INT64_MAX;
  int64_t last_ns = INT64_MIN;
};

template <class Row, class IsInvalid>
uint64_t EraseRows(std::vector<Row>& rows, IsInvalid is_invalid) {
  const size_t before = rows.size();
  rows.erase(std::remove_if(rows.begin(), rows.end(), is_invalid), rows.end());
  return before - rows.size();
}

// By correlation id, when each operation at time 0 was launched; 0 if that is unknown.
absl::flat_hash_map<uint64_t, int64_t> LaunchTimesOfZeros(const format::Records& records) {
  absl::flat_hash_map<uint64_t, int64_t> launch_ns;
  for (const format::Operation& operation : records.operations) {
    if (operation.start_ns == 0 && operation.correlation != 0) launch_ns[operation.correlation] = 0;
  }
  if (launch_ns.empty()) return launch_ns;
  for (const format::Call& call : records.calls) {
    const auto found = launch_ns.find(call.correlation);
    if (found != launch_ns.end()) found->second = call.start_ns;
  }
  return launch_ns;
}

void RemoveInvalidOperations(const CoveredTime& range, ImportedRecords& imported) {
  std::vector<format::Operation>& operations = imported.records.operations;
  // If all of them are far away, the GPU only has another clock, and their durations still hold.
  const bool shares_clock =
      absl::c_any_of(operations, [&](const auto& row) { return !range.IsFarFrom(row.start_ns); });
  absl::flat_hash_map<uint64_t, int64_t> launch_ns = LaunchTimesOfZeros(imported.records);
  EraseRows(operations, [&](const format::Operation& row) {
    // A file's own clock can start at 0, so that time alone proves nothing.
    const bool is_invalid =
        row.start_ns == 0
            ? range.IsFarFrom(0) || launch_ns[row.correlation] > kMaxSkewNs ||
                  (row.duration_ns == 0 && !range.empty())
            : (shares_clock && range.IsFarFrom(row.start_ns)) || row.duration_ns > kMaxOperationNs;
    if (is_invalid) imported.AddUntimedOperation(row.correlation);
    return is_invalid;
  });
}

}  // namespace

void RemoveInvalidTimes(ImportedRecords& imported) {
  format::Records& records = imported.records;
  CoveredTime range;
  range.Add(records.calls);
  range.Add(records.scopes);
  if (range.empty()) range.Add(records.operations);
  RemoveInvalidOperations(range, imported);
  if (!range.IsFarFrom(0)) return;
  const auto starts_at_zero = [](const format::Interval& row) { return row.start_ns == 0; };
  const auto is_at_zero = [](const auto& row) { return row.time_ns == 0; };
  imported.AddLoss(base::Loss::kInvalidTimestamps, EraseRows(records.calls, starts_at_zero) +
                                                       EraseRows(records.scopes, starts_at_zero) +
                                                       EraseRows(records.memory, is_at_zero));
  // These only add detail to other rows, so nothing is lost with them.
  EraseRows(records.syncs, starts_at_zero);
  EraseRows(records.overheads, starts_at_zero);
  EraseRows(records.counters, is_at_zero);
  EraseRows(records.call_stacks, is_at_zero);
}

}  // namespace gpuscope::import
