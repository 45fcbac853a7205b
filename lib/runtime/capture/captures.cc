#include "runtime/capture/captures.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/base/clock.h"
#include "core/events/missing_scopes.h"
#include "core/format/copier.h"
#include "core/format/graph_edges.h"
#include "core/format/losses.h"

namespace gpuscope::runtime {
namespace {

// A kernel that never ends must not keep a stopped capture unfinished for ever.
constexpr int64_t kMaxWaitNs = 30 * base::kSecondNs;

// An eviction has a row for each scope until its captures are known.
void MergeOverlapping(std::vector<format::Loss>& losses) {
  absl::c_sort(losses, [](const format::Loss& a, const format::Loss& b) {
    return std::pair(a.reason, a.start_ns) < std::pair(b.reason, b.start_ns);
  });
  size_t kept = 0;
  for (const format::Loss& loss : losses) {
    format::Loss* const last = kept == 0 ? nullptr : &losses[kept - 1];
    if (last == nullptr || last->reason != loss.reason || last->end_ns() < loss.start_ns) {
      losses[kept++] = loss;
      continue;
    }
    last->duration_ns = std::max(last->end_ns(), loss.end_ns()) - last->start_ns;
    last->count += loss.count;
  }
  losses.resize(kept);
}

}  // namespace

bool Captures::Capture::CanFinish(const Watermarks& watermarks) const {
  return watermarks.last ||
         (stopped() && std::max(watermarks.settled_ns, watermarks.until_ns - kMaxWaitNs) > stop_ns);
}

void Captures::Start(int64_t start_ns, bool takes_earlier) {
  Capture& capture = captures_.emplace_back();
  capture.number = started_++;
  capture.start_ns = start_ns;
  capture.takes_from_ns = takes_earlier ? 0 : start_ns;
  capture.first_correlation = takes_earlier ? 1 : UINT64_MAX;
}

void Captures::Stop(int64_t stop_ns) {
  captures_.back().stop_ns = std::max(stop_ns, captures_.back().start_ns);
}

void Captures::StartSnapshot(uint32_t number, int64_t start_ns, int64_t stop_ns) {
  is_snapshot_ = true;
  started_ = number;
  Start(start_ns, /*takes_earlier=*/false);
  Stop(stop_ns);
}

bool Captures::AnyCanFinish(const Watermarks& watermarks) const {
  return !captures_.empty() && captures_.front().CanFinish(watermarks);
}

Captures::Capture* Captures::ByTime(int64_t time_ns) {
  const auto found = absl::c_partition_point(
      captures_, [&](const Capture& capture) { return capture.stop_ns <= time_ns; });
  return found != captures_.end() && found->Contains(time_ns) ? &*found : nullptr;
}

Captures::Capture* Captures::ByCorrelation(uint64_t correlation) {
  for (auto capture = captures_.rbegin(); capture != captures_.rend(); ++capture) {
    if (capture->first_correlation <= correlation &&
        (correlation <= capture->last_correlation || !capture->stopped())) {
      return &*capture;
    }
  }
  return nullptr;
}

void Captures::ExtendCorrelationRanges(const format::Records& records) {
  Capture* capture = nullptr;
  for (const format::Call& call : records.calls) {
    if (capture == nullptr || !capture->Contains(call.start_ns)) capture = ByTime(call.start_ns);
    if (capture == nullptr || call.correlation == 0) continue;
    capture->first_correlation = std::min(capture->first_correlation, call.correlation);
    capture->last_correlation = std::max(capture->last_correlation, call.correlation);
  }
}

// Returns the capture of each operation, or null. Work launched outside every capture goes to the
// capture that it ran in, since it kept the device busy then.
std::vector<Captures::Capture*> Captures::AssignOperations(const format::Records& records,
                                                           const Watermarks& watermarks) {
  std::vector<Capture*> owners;
  owners.reserve(records.operations.size());
  const size_t max_undecided = output_.budget.batch_bytes / sizeof(format::Operation);
  format::Copier(records, undecided_)
      .CopyTable(&format::Records::operations, [&](const format::Operation& row) {
        Capture* owner = ByCorrelation(row.correlation);
        bool undecided = false;
        if (owner == nullptr) {
          owner = ByTime(row.start_ns);
          undecided = row.correlation != 0 && row.end_ns() >= watermarks.settled_ns &&
                      !watermarks.last && (owner == nullptr || !owner->CanFinish(watermarks)) &&
                      undecided_.operations.size() < max_undecided;
        }
        owners.push_back(undecided ? nullptr : owner);
        return undecided;
      });
  undecided_.graph_edges = format::EdgesOfOperations(records.graph_edges, undecided_.operations);
  return owners;
}

// Calls `visit(table, keep)` for each table of events; `keep(row)` tells if a row is the capture's.
template <class Visitor>
void Captures::ForEachTableFilter(const Capture& capture, const std::vector<Capture*>& owners,
                                  Visitor visit) {
  using format::Records;
  const auto overlaps = [&](const format::Interval& row) { return capture.Overlaps(row); };
  const auto starts_inside = [&](const format::Interval& row) {
    return capture.Contains(row.start_ns);
  };
  const auto happens_inside = [&](const auto& row) { return capture.Contains(row.time_ns); };
  const auto launched_inside = [&](const auto& row) {
    const Capture* const owner = ByCorrelation(row.correlation);
    return owner != nullptr ? owner == &capture : capture.Contains(row.start_ns);
  };
  visit(&Records::scopes, overlaps);
  visit(&Records::counters, happens_inside);
  visit(&Records::calls, starts_inside);
  visit(&Records::operations,
        [&, owner = owners.begin()](const auto&) mutable { return *owner++ == &capture; });
  visit(&Records::unfinished,
        [&](const auto& row) { return takes_all_unfinished_ || launched_inside(row); });
  visit(&Records::syncs, launched_inside);
  visit(&Records::memory, happens_inside);
  visit(&Records::call_stacks, happens_inside);
  visit(&Records::launch_stacks, happens_inside);
  visit(&Records::stack_samples, happens_inside);
  visit(&Records::poll_runs, overlaps);
  visit(&Records::off_cpu, overlaps);
  visit(&Records::memory_samples, happens_inside);
  visit(&Records::overheads, starts_inside);
  visit(&Records::losses, overlaps);
}

bool Captures::BorrowOrCopyOpenScopes(format::Records& open_scopes, const Capture& capture) {
  const auto overlaps = [&](const format::Scope& row) { return capture.Overlaps(row); };
  chunk_.open_scopes = {};
  const bool borrows = absl::c_all_of(open_scopes.scopes, overlaps) &&
                       open_scopes.open_calls.empty() && open_scopes.threads.empty();
  if (borrows) {
    std::swap(open_scopes, chunk_.open_scopes);
  } else {
    format::Copier(open_scopes, chunk_.open_scopes).CopyTable(&format::Records::scopes, overlaps);
  }
  return borrows;
}

void Captures::FillChunk(format::Records& batch, const std::vector<Capture*>& owners,
                         const Capture& capture) {
  using format::Records;
  chunk_.records.Clear();
  // Usually one capture takes the whole batch, and nothing need be copied.
  bool takes_all = captures_.size() == 1 && batch.EventCount() > 0 && batch.open_calls.empty();
  ForEachTableFilter(capture, owners, [&](auto table, auto keep) {
    if (!takes_all) return;
    for (const auto& row : batch.*table) takes_all &= keep(row);
  });
  if (takes_all) {
    std::swap(batch, chunk_.records);
  } else {
    format::Copier copier(batch, chunk_.records);
    ForEachTableFilter(capture, owners,
                       [&](auto table, auto keep) { copier.CopyTable(table, keep); });
    chunk_.records.graph_edges =
        format::EdgesOfOperations(batch.graph_edges, chunk_.records.operations);
    if (chunk_.records.EventCount() + chunk_.open_scopes.EventCount() > 0) {
      copier.CopyTable(&Records::threads, [](const auto&) { return true; });
      copier.CopyTable(&Records::streams, [](const auto&) { return true; });
    }
  }
  for (format::Loss& loss : chunk_.records.losses) {
    const int64_t end_ns = std::clamp(loss.end_ns(), capture.start_ns, capture.stop_ns);
    loss.start_ns = std::max(loss.start_ns, capture.start_ns);
    loss.duration_ns = end_ns - loss.start_ns;
  }
  MergeOverlapping(chunk_.records.losses);
}

void Captures::WriteChunk(Capture& capture, const pb::State& shared, const Watermarks& watermarks) {
  const bool finishes = capture.CanFinish(watermarks);
  const format::Records& rows = chunk_.records;
  // A call that blocks has its stack in an earlier batch than its record.
  const size_t other_rows = rows.losses.size() + rows.call_stacks.size() +
                            rows.launch_stacks.size() + rows.stack_samples.size() +
                            rows.poll_runs.size() + rows.off_cpu.size();
  const bool has_new_rows =
      rows.EventCount() + other_rows > 0 || (is_snapshot_ && !rows.memory_samples.empty());
  // A running capture writes a chunk even with no new rows. If the process is killed, its trace
  // then still shows until when it was alive.
  const bool is_heartbeat =
      !capture.stopped() && (capture.files != nullptr || !chunk_.open_scopes.scopes.empty());
  if (!finishes && !has_new_rows && !is_heartbeat) return;
  const int64_t until_ns =
      std::clamp(finishes && capture.stopped() ? capture.stop_ns : watermarks.until_ns,
                 capture.start_ns, capture.stop_ns);
  format::AddLoss(chunk_.records, base::Loss::kUnfinishedWork, rows.unfinished.size(), until_ns,
                  until_ns);
  if (finishes && capture.stopped() && watermarks.settled_ns <= capture.stop_ns) {
    format::AddLoss(chunk_.records, base::Loss::kCuptiBufferWithheld, 1,
                    std::clamp(watermarks.settled_ns, capture.start_ns, until_ns), until_ns);
  }
  chunk_.state = shared;
  chunk_.state.set_capture(capture.number);
  chunk_.state.set_start_ns(capture.start_ns);
  chunk_.state.set_until_ns(until_ns);
  chunk_.state.set_finished(finishes);
  if (capture.files == nullptr) capture.files = std::make_unique<CaptureFiles>(output_);
  capture.files->Write(chunk_, watermarks.settled_ns);
  if (capture.stopped()) capture.files->ReleaseDescriptor();
}

int Captures::Write(const pb::State& shared, format::Records& batch, format::Records& open_scopes,
                    const Watermarks& watermarks) {
  format::CopyAll(std::exchange(undecided_, {}), batch);
  if (captures_.empty()) return 0;
  const std::vector<format::Loss> missing_scopes = std::exchange(open_scopes.losses, {});
  ExtendCorrelationRanges(batch);
  const std::vector<Capture*> owners = AssignOperations(batch, watermarks);
  for (Capture& capture : captures_) {
    const bool borrowed = BorrowOrCopyOpenScopes(open_scopes, capture);
    FillChunk(batch, owners, capture);
    for (const format::Loss& loss : missing_scopes) {
      if (!capture.CanFinish(watermarks) ||
          !events::MissingScopes::AppliesFrom(loss, capture.start_ns))
        continue;
      format::AddLoss(chunk_.records, base::Loss::kEarlierScopesMissing, loss.count,
                      capture.start_ns, capture.start_ns);
    }
    if (is_snapshot_) format::CopyAll(std::exchange(added_, {}), chunk_.records);
    WriteChunk(capture, shared, watermarks);
    if (borrowed) std::swap(open_scopes, chunk_.open_scopes);
    if (capture.CanFinish(watermarks)) capture.files.reset();
  }
  chunk_.records.Clear();
  chunk_.open_scopes = {};
  int finished = 0;
  for (; AnyCanFinish(watermarks); ++finished) captures_.pop_front();
  KeepJsonWithinBudget(open_scopes);
  return finished;
}

void Captures::KeepJsonWithinBudget(const format::Records& open_scopes) {
  for (;;) {
    size_t total_bytes = 0;
    size_t largest_bytes = 0;
    CaptureFiles* largest = nullptr;
    for (Capture& capture : captures_) {
      if (capture.files == nullptr || capture.files->json() == nullptr) continue;
      const size_t bytes = capture.files->json()->MemoryBytes();
      total_bytes += bytes;
      if (bytes <= largest_bytes) continue;
      largest = capture.files.get();
      largest_bytes = bytes;
    }
    if (largest == nullptr || total_bytes <= json_row_bytes_) return;
    // Cutting parts is no help if the memory goes to a great many small captures.
    const bool cuts = !is_snapshot_ && largest_bytes >= json_row_bytes_ / 64;
    if (cuts) largest->json()->WriteOlderRows(open_scopes);
    if (!cuts || largest->json()->MemoryBytes() >= largest_bytes) {
      largest->AbandonJson("too large for GPUSCOPE_MEMORY; `gpuscope export` makes it");
    }
  }
}

}  // namespace gpuscope::runtime
