#include "tools/analysis/ranks/straggler.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/container/btree_set.h"
#include "core/base/tally.h"
#include "tools/analysis/ranks/communication.h"

namespace gpuscope::analysis {
namespace {

using collectives::Collective;
using model::kNoRow;

// One duration for each of two or more GPUs, sorted. "The others" are what is left after removing
// one value equal to `own`.
class DurationSample {
 public:
  template <class List, class Length>
  DurationSample(const List& list, Length length_of) {
    sorted_.reserve(list.size());
    for (const auto& item : list)
      sum_ += static_cast<double>(sorted_.emplace_back(length_of(item)));
    absl::c_sort(sorted_);
  }

  int64_t operator[](size_t index) const { return sorted_[index]; }

  int64_t MedianOfOthers(int64_t own) const {
    const auto other = [&](size_t i) { return own <= sorted_[i] ? sorted_[i + 1] : sorted_[i]; };
    const int64_t low = other(sorted_.size() / 2 - 1);
    return low + (other((sorted_.size() - 1) / 2) - low) / 2;
  }

  // Unlike a distance from the median, this averages zero among equal GPUs, however they jitter.
  double AboveMean(int64_t own) const {
    return static_cast<double>(own) - sum_ / static_cast<double>(sorted_.size());
  }

 private:
  std::vector<int64_t> sorted_;
  double sum_ = 0;
};

// `cost_ns` is negative if the GPU was the one that waited. `late_ns` is measured from the mean of
// all the GPUs.
void AddComparison(int64_t cost_ns, int64_t arrival_ns, double late_ns, bool last, Lateness& gpu) {
  ++gpu.comparisons;
  gpu.times_last += last ? 1 : 0;
  if (__builtin_add_overflow(gpu.cost_ns, cost_ns, &gpu.cost_ns)) gpu.cost_ns = 0;
  if (cost_ns > gpu.largest_ns) gpu.largest_end_ns = arrival_ns;
  gpu.largest_ns = std::max(gpu.largest_ns, cost_ns);
  gpu.by_comparison.Add(late_ns);
}

class CollectiveComparison {
 public:
  void AddTeam(const collectives::Team& team) {
    for (size_t row = 0; row < team[0].pairing.partner.size(); ++row) {
      parts_.clear();
      for (const auto& [participant, pairing] : team) {
        if (pairing.partner[row] == kNoRow) continue;
        parts_.emplace_back(&accounts_[{participant->process, participant->device}],
                            &participant->collectives[pairing.partner[row]]);
      }
      if (parts_.size() > 1) CompareParts();
    }
  }

  LatenessByGpu Finish() {
    LatenessByGpu all;
    for (auto& [gpu, account] : accounts_) {
      if (account.comparisons == 0) continue;
      for (const auto& [step, late_ns] : account.late_ns_by_step) account.by_step.Add(late_ns);
      account.span_ns = account.last_ns - account.first_ns;
      all[gpu] = account;
    }
    return all;
  }

 private:
  struct Account : Lateness {
    int64_t first_ns = format::kMaxTimeNs;
    int64_t last_ns = 0;
    absl::btree_map<uint32_t, double> late_ns_by_step;
  };

  void CompareParts() {
    const DurationSample durations(parts_,
                                   [](const auto& part) { return part.second->duration_ns(); });
    const DurationSample exposures(parts_,
                                   [](const auto& part) { return part.second->exposed_ns; });
    for (const auto& [account, part] : parts_) {
      const int64_t own_ns = part->duration_ns();
      const double late_ns = -durations.AboveMean(own_ns);
      // A wait that is hidden behind computation costs nothing, so the cost is limited to the
      // exposed time of whichever side waited.
      const int64_t cost_ns =
          std::clamp(durations.MedianOfOthers(own_ns) - own_ns, -part->exposed_ns,
                     exposures.MedianOfOthers(part->exposed_ns));
      // If two GPUs tie for the shortest kernel, neither counts as last.
      AddComparison(cost_ns, part->start_ns, late_ns, own_ns < durations[1], *account);
      base::Accumulate(account->waited_ns, own_ns - durations[0]);
      if (part->step != kNoRow) account->late_ns_by_step[part->step] += late_ns;
      account->first_ns = std::min(account->first_ns, part->start_ns);
      account->last_ns = std::max(account->last_ns, part->end_ns);
    }
  }

  std::map<GpuId, Account> accounts_;  // `parts_` points into it, so it must not move entries
  std::vector<std::pair<Account*, const Collective*>> parts_;  // of one collective
};

// What one device computed in one step.
struct DeviceWork {
  int64_t first_ns = 0;
  int64_t last_ns = 0;
  int64_t busy_ns = 0;
  absl::btree_set<uint32_t> kernels;
};
using WorkByDevice = absl::btree_map<uint32_t, DeviceWork>;  // by device

// Devices that take turns, or do different jobs, cannot be expected to take equally long. So all
// must run the same set of kernels, and their spans must overlap for over half of the shortest busy
// time.
bool WorkSideBySide(const WorkByDevice& by_device) {
  int64_t latest_start_ns = 0;
  int64_t earliest_end_ns = INT64_MAX;
  int64_t min_busy_ns = INT64_MAX;
  for (const auto& [device, work] : by_device) {
    if (work.kernels != by_device.begin()->second.kernels) return false;
    latest_start_ns = std::max(latest_start_ns, work.first_ns);
    earliest_end_ns = std::min(earliest_end_ns, work.last_ns);
    min_busy_ns = std::min(min_busy_ns, work.busy_ns);
  }
  return by_device.size() > 1 && earliest_end_ns - latest_start_ns > min_busy_ns / 2;
}

absl::btree_map<uint32_t, WorkByDevice> WorkOfSteadySteps(const AnalysisContext& context) {
  absl::btree_map<uint32_t, WorkByDevice> steps;
  const std::vector<format::Operation>& operations = context.trace.records.operations;
  for (size_t row = 0; row < operations.size(); ++row) {
    const format::Operation& operation = operations[row];
    const format::Shape& shape = context.trace.ShapeOf(operation);
    const uint32_t step = StepOf(context, row);
    if (step == kNoRow || !Computes(shape)) continue;
    if (context.steps.all[step].warm_up || !context.steps.all[step].whole) continue;
    DeviceWork& work = steps[step][shape.device];
    if (work.kernels.empty()) work.first_ns = operation.start_ns;
    work.kernels.insert(shape.name);
    // A running sum: an IntervalSet for each step would hold every kernel of the trace.
    if (operation.end_ns() <= work.last_ns) continue;
    work.busy_ns += operation.end_ns() - std::max(operation.start_ns, work.last_ns);
    work.last_ns = operation.end_ns();
  }
  return steps;
}

}  // namespace

// Adds the signed square root of `value`, so that a few large outliers do not drown a steady
// pattern.
void SignificanceTest::Add(double value) {
  ++count_;
  sum_ += std::copysign(std::sqrt(std::abs(value)), value);
  squares_ += std::abs(value);
}

// A one-sided t-test on at least three values. The threshold for t starts at 3, and rises with more
// GPUs and with fewer values: it is 5.7 for 4 GPUs and 10 values. That leaves roughly one chance in
// a thousand that any GPU passes by chance.
bool SignificanceTest::IsSignificant(size_t gpu_count) const {
  if (count_ < 3 || sum_ <= 0) return false;
  const double variance = std::max(squares_ - sum_ * sum_ / count_, 0.0) / (count_ - 1);
  const double threshold =
      (3 + std::log(static_cast<double>(gpu_count)) / 2) * (1 + 5 / (count_ - 1));
  return sum_ > threshold * std::sqrt(variance * count_);
}

LatenessByGpu CompareCollectives(const std::vector<collectives::Team>& teams) {
  CollectiveComparison comparison;
  for (const collectives::Team& team : teams) comparison.AddTeam(team);
  return comparison.Finish();
}

LatenessByGpu CompareDevicesInSteps(const AnalysisContext& context) {
  LatenessByGpu all;
  for (const auto& [step, by_device] : WorkOfSteadySteps(context)) {
    if (!WorkSideBySide(by_device)) continue;
    const DurationSample busy(by_device, [](const auto& entry) { return entry.second.busy_ns; });
    int64_t end_ns = 0;
    for (const auto& [device, work] : by_device) end_ns = std::max(end_ns, work.last_ns);
    for (const auto& [device, work] : by_device) {
      Lateness& gpu = all[{context.process, device}];
      const int64_t extra_ns = work.busy_ns - busy.MedianOfOthers(work.busy_ns);
      // Extra work costs time only if the step waits for it, so the time by which this device
      // finished before the last one is deducted.
      const int64_t slack_ns = end_ns - work.last_ns;
      AddComparison(extra_ns > 0 ? std::max(extra_ns - slack_ns, int64_t{0}) : extra_ns,
                    work.last_ns, busy.AboveMean(work.busy_ns), slack_ns == 0, gpu);
      base::Accumulate(gpu.waited_ns, slack_ns);
      gpu.span_ns = context.steps.steady_ns;
    }
  }
  return all;
}

uint32_t StepOf(const AnalysisContext& context, size_t operation) {
  const uint32_t call = context.trace.operation_call[operation];
  return call < context.steps.call_step.size() ? context.steps.call_step[call] : kNoRow;
}

}  // namespace gpuscope::analysis
