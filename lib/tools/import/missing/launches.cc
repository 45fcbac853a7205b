#include "tools/import/missing/launches.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/base/clock.h"
#include "core/model/call_classifier.h"
#include "core/model/interval_set.h"
#include "core/model/left_out.h"

namespace gpuscope::import {
namespace {

using CallList = std::vector<const format::Call*>;

// When any stream was being captured. Other threads can launch into a capture, as PyTorch's
// backward pass does. A capture can begin before the trace, or end after it.
model::IntervalSet TimesOfCapture(const model::Trace& trace, model::CallClassifier& classifier) {
  std::vector<format::Interval> captures;
  absl::flat_hash_map<uint32_t, std::vector<int64_t>> open_ns;  // by thread
  for (const format::Call& call : trace.records.calls) {
    const cuda_api::CallRole role = classifier.Classify(call).role;
    if (role == cuda_api::CallRole::kBeginCapture && call.result == 0) {
      open_ns[call.thread].push_back(call.start_ns);
    } else if (role == cuda_api::CallRole::kEndCapture) {
      std::vector<int64_t>& begins_ns = open_ns[call.thread];
      const int64_t begin_ns = begins_ns.empty() ? 0 : begins_ns.back();
      if (!begins_ns.empty()) begins_ns.pop_back();
      captures.push_back({begin_ns, call.end_ns() - begin_ns});
    }
  }
  for (const auto& [thread, begins_ns] : open_ns) {
    for (const int64_t begin_ns : begins_ns)
      captures.push_back({begin_ns, format::kMaxTimeNs - begin_ns});
  }
  return model::IntervalSet(std::move(captures));
}

// The launches that should have an operation and have none, in order of time.
CallList LaunchesWithoutWork(const model::Trace& trace) {
  const format::Records& records = trace.records;
  std::vector<bool> has_work(records.calls.size());
  for (const uint32_t call : trace.operation_call) {
    if (call != model::kNoRow) has_work[call] = true;
  }
  model::CallClassifier classifier(records);
  CallList launches;
  absl::flat_hash_set<uint64_t> unmatched;
  for (size_t row = 0; row < records.calls.size(); ++row) {
    const format::Call& call = records.calls[row];
    if (has_work[row] || call.result != 0 || call.correlation == 0) continue;
    if (classifier.Classify(call).Has(cuda_api::kQueuesKernels) &&
        unmatched.insert(call.correlation).second) {
      launches.push_back(&call);
    }
  }
  if (launches.empty()) return launches;
  // Nsight Systems can list a call twice. Some versions of CUPTI give a graph's kernels no id, and
  // then any launch before such a kernel may be its own.
  int64_t anonymous_ns = -1;
  for (const format::Operation& operation : records.operations) {
    unmatched.erase(operation.correlation);
    if (operation.correlation == 0 && model::RunsKernels(trace.ShapeOf(operation)))
      anonymous_ns = operation.start_ns;
  }
  const model::IntervalSet captures = TimesOfCapture(trace, classifier);
  const auto is_explained = [&](const format::Call* call) {
    return !unmatched.contains(call->correlation) || call->start_ns <= anonymous_ns ||
           captures.Within({call->start_ns, 1}) > 0;
  };
  launches.erase(std::remove_if(launches.begin(), launches.end(), is_explained), launches.end());
  absl::c_stable_sort(launches, [](auto* a, auto* b) { return a->start_ns < b->start_ns; });
  return launches;
}

// What the recorded work shows about the two ends of a recording.
class RecordingEdges {
 public:
  explicit RecordingEdges(const model::Trace& trace) {
    const format::Records& records = trace.records;
    for (const format::Call& call : records.calls) {
      start_ns_ = std::min(start_ns_, call.start_ns);
      end_ns_ = std::max(end_ns_, call.end_ns());
    }
    int64_t longest_ns = 0;
    for (size_t row = 0; row < records.operations.size(); ++row) {
      const format::Operation& operation = records.operations[row];
      const format::Shape& shape = trace.ShapeOf(operation);
      const uint32_t call = trace.operation_call[row];
      longest_ns = std::max(longest_ns, operation.duration_ns);
      end_ns_ = std::max(end_ns_, operation.end_ns());
      Stream& stream = streams_[{shape.context, shape.stream}];
      stream.end_ns = std::max(stream.end_ns, operation.end_ns());
      if (call == model::kNoRow) continue;
      const int64_t launch_ns = records.calls[call].start_ns;
      stream.launch_ns = std::max(stream.launch_ns, launch_ns);
      first_launch_ns_ = std::min(first_launch_ns_, launch_ns);
      last_launch_ns_ = std::max(last_launch_ns_, launch_ns);
    }
    // Work that was running at an edge can be longer than any that was recorded.
    constexpr int64_t kMinMarginNs = 10 * base::kMillisecondNs;
    margin_ns_ = std::max(2 * longest_ns, std::min(kMinMarginNs, (end_ns_ - start_ns_) / 4));
    settled_ns_ = std::max(SettledByStreams(), SettledByWaits(trace));
  }

  // Drops the launches whose work may lie outside the recording. Where the launches before all
  // recorded work, or those after it, reach further in than that explains, all of them stay.
  void KeepInner(CallList& launches) const {
    const auto after = [&](int64_t time_ns) {
      return absl::c_partition_point(launches,
                                     [&](auto* call) { return call->start_ns < time_ns; });
    };
    if (streams_.empty()) return;
    const bool lost_tail = after(last_launch_ns_) < after(settled_ns_);
    if (!lost_tail) launches.erase(after(settled_ns_), launches.end());
    if (first_launch_ns_ == INT64_MAX) return;
    const auto head_end = after(first_launch_ns_);
    if (head_end <= after(start_ns_ + margin_ns_)) launches.erase(launches.begin(), head_end);
  }

 private:
  struct Stream {
    int64_t launch_ns = -1;  // of its last operation
    int64_t end_ns = 0;
  };

  // A stream runs its work in order, and a launch names no stream. So a launch can still be queued
  // only if some stream has recorded nothing later, and either that stream was busy until the end
  // or the launch itself is near the end.
  int64_t SettledByStreams() const {
    const int64_t near_end_ns = end_ns_ - margin_ns_;
    int64_t on_all_ns = INT64_MAX;
    int64_t on_busy_ns = near_end_ns;
    for (const auto& [id, stream] : streams_) {
      on_all_ns = std::min(on_all_ns, stream.launch_ns);
      if (stream.end_ns >= near_end_ns) on_busy_ns = std::min(on_busy_ns, stream.launch_ns);
    }
    return std::max(on_all_ns, on_busy_ns);
  }

  // The last wait for the only device, among those that recorded work follows.
  int64_t SettledByWaits(const model::Trace& trace) const {
    int64_t settled_ns = -1;
    if (trace.state.devices_size() > 1) return settled_ns;
    model::CallClassifier classifier(trace.records);
    for (const format::Call& call : trace.records.calls) {
      if (call.end_ns() <= last_launch_ns_ &&
          classifier.Classify(call).Has(cuda_api::kWaitsForDevice))
        settled_ns = std::max(settled_ns, call.start_ns);
    }
    return settled_ns;
  }

  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, Stream> streams_;
  int64_t start_ns_ = INT64_MAX, end_ns_ = 0;
  int64_t first_launch_ns_ = INT64_MAX, last_launch_ns_ = -1;  // of those with recorded work
  int64_t margin_ns_ = 0;
  int64_t settled_ns_ = 0;  // work that was launched before this had finished by the end
};

// A launch's work ran before the next recorded launch's did, or else right after the work that was
// queued before it.
std::vector<LostLaunch> WithTimes(const model::Trace& trace, const CallList& launches) {
  std::vector<std::pair<int64_t, const format::Operation*>> recorded;  // by the time of launch
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const uint32_t call = trace.operation_call[row];
    recorded.emplace_back(call == model::kNoRow ? -1 : trace.records.calls[call].start_ns,
                          &trace.records.operations[row]);
  }
  absl::c_sort(recorded);
  std::vector<LostLaunch> lost;
  auto next = recorded.begin();
  int64_t queued_until_ns = 0;
  for (const format::Call* call : launches) {
    for (; next != recorded.end() && next->first <= call->start_ns; ++next) {
      if (next->first >= 0) queued_until_ns = std::max(queued_until_ns, next->second->end_ns() + 1);
    }
    const int64_t next_ns =
        next == recorded.end() ? trace.state.until_ns() : next->second->start_ns;
    const int64_t end_ns =
        std::clamp(std::max(next_ns, queued_until_ns), call->start_ns, trace.state.until_ns());
    lost.push_back({call->correlation, {call->start_ns, end_ns - call->start_ns}});
  }
  return lost;
}

}  // namespace

std::vector<LostLaunch> FindLostLaunches(const model::Trace& trace) {
  CallList launches = LaunchesWithoutWork(trace);
  if (!launches.empty()) RecordingEdges(trace).KeepInner(launches);
  if (launches.empty()) return {};
  return WithTimes(trace, launches);
}

}  // namespace gpuscope::import
