#include "runtime/live/window.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/base/text.h"
#include "core/model/names.h"

namespace gpuscope::runtime {
namespace {

constexpr size_t kBudgetBytesPerRow = 4096;  // half for the row itself, and half for bins
constexpr size_t kMinBins = 8;

// The FNV-1a hash of each path's text, so that two paths with the same text share a row. Each hash
// continues from the parent's, so no path's text need be built.
std::vector<uint64_t> Fingerprints(const format::Records& records) {
  std::vector<uint64_t> fingerprints(records.paths.size(), kEmptyFingerprint);
  for (uint32_t id = 1; id < records.paths.size(); ++id) {
    const format::Path& path = records.paths[id];
    fingerprints[id] =
        Fingerprint("/" + base::ValidUtf8(records.strings[path.name]), fingerprints[path.parent]);
  }
  return fingerprints;
}

}  // namespace

Window::Window(int64_t window_ns, size_t budget_bytes)
    : slice_ns_(SliceNs(window_ns)),
      max_rows_(std::clamp(budget_bytes / kBudgetBytesPerRow, size_t{16}, kMaxLiveScopes)),
      max_bins_(budget_bytes / 2 / Histogram::kBytesPerBin) {
  others_.path = "(others)";
}

void Window::Times::Add(int64_t slice, int64_t duration_ns) {
  ++all.count;
  ++all.buckets[BucketOf(duration_ns)];
  base::Accumulate(all.ns, duration_ns);
  if (Histogram* const histogram = slices.Find(slice)) histogram->Add(duration_ns);
}

// Gives new paths a row while there is room. Those that ran most go first, so a name that is used
// once does not keep out one in steady use.
void Window::AddRowsForNewPaths(const JoinRound& round, const std::vector<uint64_t>& fingerprints) {
  absl::flat_hash_map<std::pair<uint32_t, bool>, int64_t> runs_by_path;
  for (const ScopeRun& run : round.runs) {
    if (const auto row = rows_.find(RowKey(fingerprints[run.path], run.is_range));
        row != rows_.end()) {
      row->second.last_slice = std::max(row->second.last_slice, run.end_ns / slice_ns_);
    } else {
      ++runs_by_path[{run.path, run.is_range}];
    }
  }
  if (rows_.size() + runs_by_path.size() > max_rows_) {
    absl::erase_if(
        rows_, [&](const auto& row) { return row.second.last_slice <= last_slice() - kSlices; });
  }
  std::vector<std::tuple<int64_t, uint32_t, bool>> ranking;  // negated runs, path, is_range
  ranking.reserve(runs_by_path.size());
  for (const auto& [path, runs] : runs_by_path)
    ranking.emplace_back(-runs, path.first, path.second);
  absl::c_sort(ranking);
  for (const auto& [negated_runs, path, is_range] : ranking) {
    if (rows_.size() == max_rows_) break;
    Row& row = rows_[{fingerprints[path], is_range}];
    row.path = Shortened(base::ValidUtf8(model::PathName(round.records, path)), fingerprints[path]);
    row.kind = is_range ? ScopeStats::Kind::kRange : ScopeStats::Kind::kScope;
    row.last_slice = last_slice();
  }
}

void Window::AddCoveredTime(const model::IntervalSet& intervals, format::Interval time,
                            SlidingSum& sum, const model::IntervalSet& counted) const {
  // All that is older than the window goes to the slice before it.
  int64_t slice = std::max(time.start_ns / slice_ns_, last_slice() - kSlices);
  for (int64_t from_ns = time.start_ns; slice <= last_slice(); ++slice) {
    const int64_t to_ns = std::min((slice + 1) * slice_ns_, time.end_ns());
    const format::Interval part{from_ns, to_ns - from_ns};
    sum.Add(slice, intervals.Within(part) - counted.Within(part));
    from_ns = to_ns;
  }
}

// The histograms with the most bins give up precision first.
void Window::KeepWithinBudget() {
  std::vector<Histogram*> histograms;
  const auto gather = [&](Row& row) {
    for (Times* times : {&row.host, &row.gpu}) {
      times->slices.ForWindow(last_slice(), [&](Histogram& one) { histograms.push_back(&one); });
    }
  };
  gather(others_);
  for (auto& [key, row] : rows_) gather(row);
  absl::c_sort(histograms, [](const auto* a, const auto* b) { return a->bins() < b->bins(); });
  size_t free_bins = max_bins_;
  for (size_t i = 0; i < histograms.size(); ++i) {
    histograms[i]->Shrink(std::max(free_bins / (histograms.size() - i), kMinBins));
    free_bins -= std::min(free_bins, histograms[i]->bins());
  }
}

void Window::Add(const JoinRound& round) {
  if (!first_ns_) first_ns_ = round.time.start_ns;
  until_ns_ = round.time.end_ns();
  const std::vector<uint64_t> fingerprints = Fingerprints(round.records);
  AddRowsForNewPaths(round, fingerprints);
  for (const ScopeRun& run : round.runs) {
    const auto found = rows_.find(RowKey(fingerprints[run.path], run.is_range));
    Row& row = found == rows_.end() ? others_ : found->second;
    if (run.host_ns) row.host.Add(run.end_ns / slice_ns_, *run.host_ns);
    if (run.gpu_ns) row.gpu.Add(run.end_ns / slice_ns_, *run.gpu_ns);
  }
  KeepWithinBudget();
  for (const auto& [device, busy] : round.busy) {
    AddCoveredTime(busy.now, busy.revised, busy_ns_[device], busy.before);
    AddCoveredTime(busy.now, round.time, busy_ns_[device]);
  }
  AddCoveredTime(round.traced, round.time, traced_ns_);
  skipped_rows_.Add(last_slice(), round.skipped_rows);
}

ScopeFigures Window::MeasureRow(Row& row) const {
  const auto measure = [&](Times& times) {
    Histogram merged;
    times.slices.ForWindow(last_slice(), [&](const Histogram& slice) { merged.Merge(slice); });
    return TimeStats{merged.count(), merged.total_ns(), merged.Percentile(50),
                     merged.Percentile(99)};
  };
  return {{row.path, row.kind, measure(row.host), measure(row.gpu)}, row.host.all, row.gpu.all};
}

WindowFigures Window::Measure() {
  WindowFigures figures;
  figures.until_ns = until_ns_;
  figures.from_ns = std::max(first_ns_.value_or(0), (last_slice() - kSlices + 1) * slice_ns_);
  figures.traced_ns = static_cast<int64_t>(traced_ns_.InWindow(last_slice()));
  for (auto& [key, row] : rows_) figures.scopes.push_back(MeasureRow(row));
  absl::c_sort(figures.scopes, [](const ScopeFigures& a, const ScopeFigures& b) {
    return std::tie(a.path, a.kind) < std::tie(b.path, b.kind);
  });
  if (others_.host.all.count + others_.gpu.all.count > 0) {
    figures.scopes.push_back(MeasureRow(others_));
  }
  for (auto& [index, sum] : busy_ns_) {
    figures.devices[index].busy_ns = static_cast<int64_t>(sum.InWindow(last_slice()));
    figures.devices[index].all_busy_ns = static_cast<int64_t>(sum.total());
  }
  figures.skipped = {"live_figures_skipped", skipped_rows_.total(),
                     skipped_rows_.InWindow(last_slice())};
  return figures;
}

}  // namespace gpuscope::runtime
