#include "runtime/live/joiner.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "core/base/clock.h"
#include "core/format/copier.h"
#include "core/model/autograd.h"
#include "core/model/trace.h"

namespace gpuscope::runtime {
namespace {

using format::Records;
using model::kNoRow;

// A kernel that never ends must not stop the figures for ever.
constexpr int64_t kMaxWaitNs = 30 * base::kSecondNs;
// A call has no record until it returns, which can be after its work has ended.
constexpr int64_t kWaitForCallNs = 5 * base::kSecondNs;

bool AnyRow(const format::Interval& /*row*/) { return true; }

// Keeps the newest `max_runs` intervals that end after `from_ns`. Returns the time from which none
// is missing.
int64_t KeepRuns(const model::IntervalSet& intervals, int64_t from_ns, size_t max_runs,
                 std::vector<format::Interval>& kept) {
  const std::vector<format::Interval>& runs = intervals.runs();
  if (runs.size() > max_runs)
    from_ns = std::max(from_ns, runs[runs.size() - max_runs - 1].end_ns());
  const auto ends_earlier = [&](const format::Interval& run) { return run.end_ns() <= from_ns; };
  kept = std::vector(absl::c_partition_point(runs, ends_earlier), runs.end());
  return from_ns;
}

// Keeps one name for each thread that has a call in `waiting`.
void KeepNamesOfWaitingThreads(format::Copier& copier, const Records& waiting) {
  absl::flat_hash_set<uint32_t> kept;
  copier.CopyTable(&Records::threads, [&](const format::Thread& row) {
    return kept.insert(row.thread).second && absl::c_any_of(waiting.calls, [&](const auto& call) {
             return call.thread == row.thread;
           });
  });
}

}  // namespace

void LiveBatch::CopyRows(const Records& all, const Records& all_open_scopes) {
  format::Copier copier(all, records);
  copier.CopyTable(&Records::scopes, model::IsRun);
  copier.CopyTable(&Records::calls, AnyRow);
  copier.CopyTable(&Records::operations, AnyRow);
  copier.CopyTable(&Records::threads, [&](const format::Thread& thread) {
    return model::IsAutogradThreadName(all.strings[thread.name]);
  });
  // Their arguments can be large, and are not needed.
  format::Copier open_copier(all_open_scopes, open_scopes);
  for (format::Scope scope : all_open_scopes.scopes) {
    scope.first_argument = scope.argument_count = 0;
    open_copier.Site(scope.site);
    open_scopes.scopes.push_back(scope);
  }
}

int64_t Joiner::ChooseCut(const LiveBatch& batch) const {
  const int64_t cut_ns =
      std::max({*cut_ns_, std::min(batch.settled_ns, batch.until_ns), batch.until_ns - kMaxWaitNs});
  const size_t bytes = waiting_.MemoryBytes();
  if (bytes <= max_waiting_bytes_) return cut_ns;
  std::vector<int64_t> ends_ns;
  ends_ns.reserve(waiting_.EventCount());
  for (const auto& row : waiting_.scopes) ends_ns.push_back(row.end_ns());
  for (const auto& row : waiting_.calls) ends_ns.push_back(row.end_ns());
  for (const auto& row : waiting_.operations) ends_ns.push_back(row.start_ns);
  if (ends_ns.empty()) return cut_ns;
  const auto kept = static_cast<std::ptrdiff_t>(ends_ns.size() * max_waiting_bytes_ / bytes);
  const auto last_to_go = ends_ns.end() - kept - 1;
  absl::c_nth_element(ends_ns, last_to_go);
  return std::max(cut_ns, *last_to_go + 1);
}

void Joiner::MeasureBusyTime(const LiveBatch& batch, JoinRound& round) {
  for (const auto& [device, runs] : busy_) round.busy[device].before = model::IntervalSet(runs);
  for (const format::Operation& operation : batch.records.operations) {
    busy_[batch.records.shapes[operation.shape].device].push_back(operation);
  }
  const int64_t cut_ns = round.time.end_ns();
  const size_t max_runs = max_waiting_bytes_ / sizeof(format::Operation) / (busy_.size() + 1) + 1;
  const int64_t revised_from_ns = std::min(busy_from_ns_, round.time.start_ns);
  for (auto& [device, runs] : busy_) {
    BusyTime& busy = round.busy[device];
    busy.now = model::IntervalSet(std::exchange(runs, {}));
    busy.revised = {revised_from_ns, round.time.start_ns - revised_from_ns};
    busy_from_ns_ =
        std::max(busy_from_ns_, KeepRuns(busy.now, cut_ns - kWaitForCallNs, max_runs, runs));
  }
  const int64_t from_ns = std::exchange(until_ns_, std::max({until_ns_, batch.until_ns, cut_ns}));
  if (batch.gpu_traced) traced_.push_back({from_ns, until_ns_ - from_ns});
  round.traced = model::IntervalSet(std::exchange(traced_, {}));
  KeepRuns(round.traced, cut_ns, max_runs, traced_);
}

void Joiner::KeepOperations(const model::Trace& trace, int64_t cut_ns) {
  // Of the operations whose call has not arrived, the oldest are dropped first: their call was most
  // likely lost.
  const size_t max_without_call = max_waiting_bytes_ / sizeof(format::Operation) / 4;
  auto without_call = static_cast<size_t>(absl::c_count(trace.operation_call, kNoRow));
  std::vector<uint64_t> correlations;
  format::Copier(trace.records, waiting_)
      .CopyTable(&Records::operations,
                 [&, next = trace.operation_call.begin()](const format::Operation& row) mutable {
                   const uint32_t call = *next++;
                   const bool waits = call != kNoRow ? trace.records.calls[call].end_ns() >= cut_ns
                                                     : without_call-- <= max_without_call &&
                                                           row.end_ns() >= cut_ns - kWaitForCallNs;
                   // The operation's own id may be that of an inner call, which ended before the
                   // cut, so it takes the outer call's.
                   const uint64_t outer =
                       call == kNoRow ? 0 : trace.records.calls[call].correlation;
                   if (waits) correlations.push_back(outer != 0 ? outer : row.correlation);
                   return waits;
                 });
  for (size_t row = 0; row < correlations.size(); ++row) {
    waiting_.operations[row].correlation = correlations[row];
  }
}

void Joiner::FinishRuns(const model::Trace& trace, const LiveBatch& batch, JoinRound& round) {
  const Records& records = trace.records;
  const int64_t cut_ns = round.time.end_ns();
  const model::ScopeWork launched = model::MeasureScopeWork(trace, [&](size_t operation) {
    const uint32_t call = trace.operation_call[operation];
    return call != kNoRow && records.calls[call].end_ns() < cut_ns;
  });
  const auto finish = [&](ScopeRun run, int64_t start_ns, const model::GpuWork& work) {
    const bool too_soon = batch.uses_cuda && batch.gpu_traced && run.end_ns >= batch.settled_ns;
    if (too_soon) ++round.skipped_rows;
    if (!too_soon && start_ns >= batch.complete_from_ns && work.operations > 0)
      run.gpu_ns = work.ns;
    if (run.host_ns || run.gpu_ns) round.runs.push_back(run);
  };

  const auto earlier_work = std::exchange(work_so_far_, {});
  for (size_t row = 0; row < records.scopes.size(); ++row) {
    const format::Scope& scope = records.scopes[row];
    const absl::string_view name = records.strings[records.sites[scope.site].name];
    const ScopeKey key(scope.thread, scope.start_ns, absl::HashOf(scope.kind, name));
    model::GpuWork work = launched.by_scope[row];
    const auto earlier = earlier_work.find(key);
    if (earlier != earlier_work.end() && scope.end_thread == 0) work.Add(earlier->second);
    if (scope.state == pb::SCOPE_CLOSED && scope.end_ns() < cut_ns) {
      const bool is_range = scope.kind == pb::SCOPE_RANGE;
      finish({trace.scope_path[row], is_range, scope.end_ns(), scope.duration_ns, {}},
             scope.start_ns, work);
    } else if (work.operations > 0) {
      work_so_far_[key] = work;
    }
  }
  for (const model::Replay& replay : launched.replays) {
    const format::Call& call = records.calls[replay.call];
    finish({replay.path, false, call.end_ns(), {}, {}}, call.start_ns, replay.work);
  }
}

JoinRound Joiner::Add(LiveBatch batch) {
  if (!cut_ns_) cut_ns_ = until_ns_ = busy_from_ns_ = batch.complete_from_ns;
  format::CopyAll(batch.records, waiting_);
  const int64_t cut_ns = ChooseCut(batch);
  JoinRound round;
  round.time = {*cut_ns_, cut_ns - *cut_ns_};
  round.skipped_rows = batch.skipped_rows;
  cut_ns_ = cut_ns;
  MeasureBusyTime(batch, round);
  batch.records = {};

  // Rows that end after the cut are set aside before the join, which drops some calls and adds some
  // scopes.
  Records rows = std::exchange(waiting_, {});
  const auto ends_after_cut = [&](const format::Interval& row) { return row.end_ns() >= cut_ns; };
  format::Copier copier(rows, waiting_);
  copier.CopyTable(&Records::scopes, ends_after_cut);
  copier.CopyTable(&Records::calls, ends_after_cut);
  KeepNamesOfWaitingThreads(copier, waiting_);

  format::CopyAll(batch.open_scopes, rows);
  model::MemoryLedger no_memory;
  model::Trace trace = model::BuildTrace({}, std::move(rows), {}, no_memory);
  KeepOperations(trace, cut_ns);
  FinishRuns(trace, batch, round);
  round.records = std::move(trace.records);
  return round;
}

}  // namespace gpuscope::runtime
