// Findings about copies that need not block to be slow: small_copies and serial_copy.
#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "tools/analysis/prediction/edits.h"
#include "tools/analysis/stalls/host_copies.h"
#include "tools/analysis/stalls/places.h"
#include "tools/analysis/stalls/search.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;
using replay::ByOutlook;

// Copies that one thread makes one after another, as positions in Graph::calls. Waits may lie
// between them.
struct CopyRun {
  uint32_t first = 0;
  uint32_t last = 0;
  uint32_t copies = 0;
  uint64_t bytes = 0;
};

const format::Shape* SmallCopyOf(const StallSearch& search, const replay::Call& call) {
  constexpr uint64_t kMaxSmallBytes = 128 << 10;
  const bool copies = call.info.role == cuda_api::CallRole::kCopy ||
                      call.info.role == cuda_api::CallRole::kAsyncCopy;
  if (!copies || call.operations != 1 || !search.IsOpen(call.task)) return nullptr;
  const uint32_t row = search.graph.tasks[call.first_operation].operation;
  const format::Shape& shape = search.trace.ShapeOf(search.trace.records.operations[row]);
  return shape.bytes > 0 && shape.bytes <= kMaxSmallBytes ? &shape : nullptr;
}

// A step may need the data of its own copy, so a run does not reach into the next step. Steps that
// are only repeats of these same copies are the exception, unless the host waits for each.
bool Continues(const StallSearch& search, const replay::Call& earlier, const replay::Call& later,
               bool has_waited) {
  const replay::Graph& graph = search.graph;
  const Steps& steps = search.pricer.context.steps;
  const bool is_same_step = steps.call_step[earlier.row] == steps.call_step[later.row];
  int64_t between_ns = later.start_ns - earlier.end_ns();
  for (uint32_t task = earlier.task + 1; task < later.task; ++task)
    between_ns -= search.interrupted_ns[task];
  return graph.tasks[earlier.task].lane == graph.tasks[later.task].lane &&
         graph.tasks[earlier.first_operation].engine == graph.tasks[later.first_operation].engine &&
         between_ns <= kMaxDispatchNs &&
         (is_same_step || (steps.origin.may_be_layers && !has_waited));
}

std::vector<CopyRun> ListCopyRuns(const StallSearch& search) {
  constexpr uint32_t kMinCopies = 16;
  const std::vector<replay::Call>& calls = search.graph.calls;
  std::vector<CopyRun> runs;
  CopyRun run;
  bool has_waited = false;
  const auto close = [&] {
    if (run.copies >= kMinCopies) runs.push_back(run);
    run = {};
  };
  for (uint32_t position = 0; position < calls.size(); ++position) {
    const replay::Call& call = calls[position];
    if (const format::Shape* const shape = SmallCopyOf(search, call)) {
      if (run.copies > 0 && !Continues(search, calls[run.last], call, has_waited)) close();
      run = {run.copies == 0 ? position : run.first, position, run.copies + 1,
             run.bytes + shape->bytes};
      has_waited = false;
    } else if (call.operations > 0) {
      close();
    }
    has_waited |= !IsOnLaunchPath(call);
  }
  close();
  return runs;
}

// One copy, made where the last one was, moves all the bytes. Under the unkind outlook the host
// still does its bookkeeping for each piece.
void MergeCopies(const replay::Graph& graph, const CopyRun& run, replay::Edit& edit) {
  const replay::Call& last = graph.calls[run.last];
  double gpu_ns = 0;
  for (uint32_t index = graph.calls[run.first].task; index < last.task; ++index) {
    const replay::Task& task = graph.tasks[index];
    edit.Scale(index, {0, task.kind == replay::TaskKind::kHostCode ? 0.5 : 0.0, 0});
    if (task.call == kNoRow) continue;
    const replay::Call& call = graph.calls[task.call];
    edit.unblocked.push_back(index);
    if (call.wait != replay::kNoTask) {
      edit.unblocked.push_back(call.wait);
      edit.Scale(call.wait, ByOutlook::Always(0));
    }
    if (call.operations == 0) continue;
    gpu_ns += static_cast<double>(graph.tasks[call.first_operation].duration_ns);
    edit.dropped.push_back(call.first_operation);
  }
  const auto own_ns = static_cast<double>(graph.tasks[last.first_operation].duration_ns);
  const double moving_ns = std::min(gpu_ns, static_cast<double>(run.bytes) / kHostLinkBytesPerNs);
  edit.Resize(graph, last.first_operation,
              {own_ns + moving_ns, own_ns + std::min(gpu_ns, 4 * moving_ns), own_ns});
}

// Without peer access, CUDA makes a copy between two devices as a download and an upload.
bool IsStagedPeerCopy(const Pricer& pricer, const replay::Call& call) {
  return call.operations > 1 && HostCopyOf(pricer, call) != nullptr &&
         absl::StrContains(pricer.trace.records.strings[call.name], "Peer");
}

// NVLink is about 12 times as fast as the host's link. Peer access over PCIe gains little.
replay::Edit UsePeerLink(const replay::Graph& graph, const std::vector<uint32_t>& calls) {
  replay::Edit edit;
  for (uint32_t index = 0; index < graph.tasks.size(); ++index) {
    const replay::Task& task = graph.tasks[index];
    if (task.kind == replay::TaskKind::kOperation && absl::c_binary_search(calls, task.call))
      edit.Scale(index, {1.0 / 12, 0.5, 0});
  }
  return edit;
}

}  // namespace

void FindSmallCopies(StallSearch& search) {
  struct Site {
    std::vector<CopyRun> runs;
    double critical_ns = 0;
  };
  const replay::Graph& graph = search.graph;
  absl::btree_map<SiteKey, Site> sites;
  for (const CopyRun& run : ListCopyRuns(search)) {
    const replay::Call& first = graph.calls[run.first];
    Site& site = sites[search.sites.Of(first, 0)];
    site.runs.push_back(run);
    const replay::Task& last = graph.tasks[graph.calls[run.last].first_operation];
    site.critical_ns += last.weight * static_cast<double>(last.end_ns() - first.start_ns);
  }
  ForEachCostliest(search.pricer, sites, [&](const Site& site) {
    replay::Edit edit;
    PlaceTally places(search.pricer);
    WeightedTally times;
    double copies = 0, bytes = 0;
    for (const CopyRun& run : site.runs) {
      MergeCopies(graph, run, edit);
      const replay::Call& first = graph.calls[run.first];
      places.AddCall(run.first, run.copies);
      times.weight += graph.tasks[first.task].weight * static_cast<double>(run.copies);
      times.total_ns += graph.tasks[first.task].weight *
                        static_cast<double>(graph.calls[run.last].end_ns() - first.start_ns);
      copies += run.copies;
      bytes += static_cast<double>(run.bytes);
    }
    const evidence::SmallCopies facts{static_cast<uint64_t>(bytes / copies),
                                      static_cast<uint64_t>(copies) / site.runs.size(),
                                      times.mean_ns()};
    Finding* const finding = search.Propose(FindingKind::kSmallCopies, facts, std::move(edit));
    if (finding == nullptr) return;
    finding->count = times.count();
    places.Locate(*finding);
    for (const CopyRun& run : site.runs) {
      std::fill(search.explained.begin() + graph.calls[run.first].task,
                search.explained.begin() + graph.calls[run.last].task + 1, true);
    }
  });
}

void FindSerialCopies(StallSearch& search) {
  // Every program copies its inputs and results, so this takes more than other faults.
  constexpr double kMinShare = 0.05;
  constexpr int64_t kMinCopyNs = 50'000;
  struct Site {
    std::vector<uint32_t> calls;
    double critical_ns = 0;
  };
  const replay::Graph& graph = search.graph;
  const Pricer& pricer = search.pricer;
  absl::btree_map<SiteKey, Site> sites;
  for (uint32_t position = 0; position < graph.calls.size(); ++position) {
    const replay::Call& call = graph.calls[position];
    const format::Shape* const shape = HostCopyOf(pricer, call);
    if (shape == nullptr || model::IsPageableCopy(*shape) || !search.IsOpen(call.task)) continue;
    const replay::Task& copy = graph.tasks[call.first_operation];
    if (copy.duration_ns < kMinCopyNs) continue;
    const uint32_t kind = IsStagedPeerCopy(pricer, call) ? 0 : static_cast<uint32_t>(copy.engine);
    Site& site = sites[search.sites.Of(call, kind)];
    site.calls.push_back(position);
    if (kind == 0 || pricer.critical[call.first_operation])
      site.critical_ns += copy.weight * static_cast<double>(copy.duration_ns);
  }
  ForEachCostliest(pricer, sites, [&](const Site& site) {
    if (site.calls.size() < 2) return;
    WeightedTally times;
    PlaceTally places(pricer);
    for (const uint32_t call : site.calls) {
      const replay::Task& copy = graph.tasks[graph.calls[call].first_operation];
      times.Add(copy, copy.duration_ns);
      places.AddOperation(graph.calls[call].first_operation);
    }
    const evidence::SerialCopies facts{
        DescribeCopies(pricer, site.calls).value_or(evidence::HostCopies()), times.mean_ns(),
        pricer.ShareOf(times.total_ns), IsStagedPeerCopy(pricer, graph.calls[site.calls[0]])};
    replay::Edit edit = facts.is_staged_peer ? UsePeerLink(graph, site.calls)
                                             : OverlapTransfers(pricer, site.calls);
    if (Finding* const finding =
            search.Propose(FindingKind::kSerialCopy, facts, std::move(edit), kMinShare)) {
      finding->count = times.count();
      places.Locate(*finding);
    }
  });
}

}  // namespace gpuscope::analysis
