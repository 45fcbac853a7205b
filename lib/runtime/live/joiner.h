// Joins scopes, calls and GPU work in a stream of batches, so that each is counted exactly once.
//
// A kernel can arrive after its call, and both after their scope. Each round builds a trace of the
// new rows and those that waited, and cuts it at the time up to which CUPTI has delivered
// everything. Calls and scopes that ended before the cut are finished. A scope that spans the cut
// keeps only the sum of its work so far.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/format/records.h"
#include "core/model/interval_set.h"
#include "core/model/scope_work.h"

namespace gpuscope::runtime {

struct LiveBatch {
  // Takes only the rows that are needed.
  void CopyRows(const format::Records& all, const format::Records& all_open_scopes);
  size_t MemoryBytes() const { return records.MemoryBytes() + open_scopes.MemoryBytes(); }

  format::Records records;
  format::Records open_scopes;
  int64_t complete_from_ns = 0;  // no row that began since then has been left out of a batch
  int64_t until_ns = 0;          // every host event before this is in this batch or an earlier one
  int64_t settled_ns = 0;        // likewise all CUPTI records of the calls made before this
  uint64_t skipped_rows = 0;     // left out since the batch before
  bool uses_cuda = false;
  bool gpu_traced = false;
};

// A scope or range that ended, or a graph's replay of one.
struct ScopeRun {
  uint32_t path = 0;
  bool is_range = false;
  int64_t end_ns = 0;
  std::optional<int64_t> host_ns, gpu_ns;
};

// When a device was busy. Work can arrive after the cut has passed its start, so a round also
// corrects the busy time of earlier rounds.
struct BusyTime {
  model::IntervalSet now;
  model::IntervalSet before;  // as the last round knew it
  format::Interval revised;   // the earlier time to correct; both sets are complete for it
};

// What one round finished.
struct JoinRound {
  format::Interval time;    // from the cut before to this one
  format::Records records;  // for its paths
  std::vector<ScopeRun> runs;
  // These two also cover time outside `time`.
  std::map<uint32_t, BusyTime> busy;  // by device
  model::IntervalSet traced;
  uint64_t skipped_rows = 0;
};

class Joiner {
 public:
  // Past `max_waiting_bytes`, scopes are finished without their GPU time, and counted as skipped.
  explicit Joiner(size_t max_waiting_bytes) : max_waiting_bytes_(max_waiting_bytes) {}

  JoinRound Add(LiveBatch batch);

 private:
  using ScopeKey = std::tuple<uint32_t, int64_t, size_t>;  // thread, start, hash of kind and name

  void MeasureBusyTime(const LiveBatch& batch, JoinRound& round);
  int64_t ChooseCut(const LiveBatch& batch) const;
  void KeepOperations(const model::Trace& trace, int64_t cut_ns);
  void FinishRuns(const model::Trace& trace, const LiveBatch& batch, JoinRound& round);

  const size_t max_waiting_bytes_;
  std::optional<int64_t> cut_ns_;
  int64_t until_ns_ = 0;
  format::Records waiting_;
  absl::flat_hash_map<ScopeKey, model::GpuWork> work_so_far_;
  std::map<uint32_t, std::vector<format::Interval>> busy_;  // by device
  int64_t busy_from_ns_ = 0;                                // `busy_` is whole from then on
  std::vector<format::Interval> traced_;
};

}  // namespace gpuscope::runtime
