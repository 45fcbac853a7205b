#include "runtime/flight/slow/step_cutter.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/node_hash_map.h"
#include "core/base/tally.h"

namespace gpuscope::runtime {
namespace {

constexpr size_t kMaxLanes = 256;
constexpr size_t kMaxLoadsOfStep = 8;
// Ends the steps of a thread that neither waits nor has scopes.
constexpr uint32_t kMaxLaunchesWithoutWait = 256;

}  // namespace

std::vector<CutStep> StepCutter::Add(const format::Records& batch, const format::Records& open,
                                     const Watermarks& watermarks) {
  if (!batch.losses.empty() || !batch.unfinished.empty())
    incomplete_until_ns_ = watermarks.until_ns;
  pending_.Add(batch);
  const int64_t cut_ns = std::min(watermarks.settled_ns, watermarks.until_ns);
  ranges_ = pending_.Ranges(open);
  scheduling_ =
      pending_.StepScopes(open, [&](uint32_t thread) { return !lanes_.contains(thread); });
  absl::node_hash_map<uint32_t, ScopeCursor> cursors;
  for (const PendingCall& call : pending_.TakeCalls(cut_ns)) {
    const PendingWork work = pending_.TakeWork(call);
    if (!lanes_.contains(call.thread) && (work.end_ns == 0 || lanes_.size() >= kMaxLanes)) continue;
    Lane& lane = lanes_[call.thread];
    if (work.end_ns != 0) {
      const auto [cursor, is_new] = cursors.try_emplace(call.thread);
      if (is_new) cursor->second.all = pending_.ScopesOf(call.thread, open);
      AddLaunch(call, work, cursor->second, lane);
    }
    if (call.role == cuda_api::CallRole::kFree)
      base::Accumulate(lane.step.freeing_ns, call.duration_ns);
    if (call.role == cuda_api::CallRole::kSync ||
        (work.downloads && work.end_ns <= call.end_ns())) {
      lane.has_waited = true;
      lane.has_kernels_in_flight = lane.kernels_end_ns > call.end_ns();
      if (call.start_ns >= lane.mark.end_ns()) EndStep(lane);
    }
  }
  absl::flat_hash_map<uint32_t, int64_t> busy_until_ns;
  for (auto& [thread, lane] : lanes_) {
    if (lane.mark.duration_ns > 0 && lane.mark.end_ns() < cut_ns) EndStep(lane);
    busy_until_ns[thread] = lane.gpu_end_ns;
  }
  pending_.Forget(cut_ns, busy_until_ns);
  ForgetOldLanes(cut_ns);
  if (pending_.IsOverBudget()) {
    pending_.Clear();
    ++overflows_;
    incomplete_until_ns_ = watermarks.until_ns;
  }
  return std::exchange(steps_, {});
}

void StepCutter::AddLaunch(const PendingCall& call, const PendingWork& work, ScopeCursor& scopes,
                           Lane& lane) {
  const std::vector<PendingScope>& all = scopes.all.scopes;
  const auto close_before = [&](int64_t ns) {
    while (!scopes.open.empty() && scopes.open.back()->end_ns() <= ns) scopes.open.pop_back();
  };
  const int64_t time_ns = call.start_ns + call.duration_ns / 2;
  for (; scopes.next < all.size() && all[scopes.next].start_ns <= time_ns; ++scopes.next) {
    close_before(all[scopes.next].start_ns);
    scopes.open.push_back(&all[scopes.next]);
  }
  close_before(time_ns);
  auto marking = absl::c_find_if(scopes.open,
                                 [](auto* scope) { return scope->kind == model::NameKind::kStep; });
  // A scope that is still open may be around the whole loop.
  if (marking == scopes.open.end() && !lane.has_waited)
    marking = absl::c_find_if(scopes.open,
                              [](auto* scope) { return scope->end_ns() < format::kMaxTimeNs; });
  const format::Interval mark =
      marking == scopes.open.end() ? format::Interval() : format::Interval(**marking);
  const bool is_due =
      mark.duration_ns == 0 && !lane.has_waited &&
      (call.role == cuda_api::CallRole::kLaunchGraph || lane.launches >= kMaxLaunchesWithoutWait);
  if (mark.start_ns != lane.mark.start_ns || is_due) EndStep(lane);
  lane.mark = mark;

  CutStep& step = lane.step;
  int64_t& device_end_ns = device_end_ns_[work.device];
  if (lane.launches++ == 0) {
    // Before its own scope begins, the time that other threads had the device is not this step's.
    const int64_t others_until_ns =
        std::min({device_end_ns, call.start_ns, mark.duration_ns > 0 ? mark.start_ns : INT64_MAX});
    step.start_ns = lane.gpu_end_ns == 0 ? 0 : std::max(lane.gpu_end_ns, others_until_ns);
    step.thread = call.thread;
    lane.gpu_end_ns = step.start_ns;
  }
  AddPause(call, scopes, lane);
  // Nor is the time for which a launch queues behind their work.
  step.waiting_ns +=
      std::max(std::min(device_end_ns, work.start_ns) - std::max(call.start_ns, lane.gpu_end_ns),
               int64_t{0});
  AddLoads(call, scopes, lane);
  base::Accumulate(step.busy_ns, work.busy_ns);
  base::Accumulate(step.usual_ns, work.usual_ns);
  if (step.first_kernel == 0) step.first_kernel = work.kernel;
  if (work.kernel != 0)
    std::tie(lane.last_kernel, lane.kernels_end_ns) = std::pair(work.kernel, work.end_ns);
  lane.gpu_end_ns = std::max(lane.gpu_end_ns, work.end_ns);
  device_end_ns = std::max(device_end_ns, work.end_ns);
}

// As in the report, a program has work while a range is open. One with no ranges has work while it
// is in a scope, or a scheduler on another thread is in a step.
void StepCutter::AddPause(const PendingCall& call, const ScopeCursor& scopes, Lane& lane) const {
  if (call.start_ns <= lane.gpu_end_ns) return;
  const format::Interval pause{lane.gpu_end_ns, call.start_ns - lane.gpu_end_ns};
  const bool is_in_range = ranges_.Within({call.start_ns, 1}) > 0;
  const int64_t working_ns = std::min(
      is_in_range           ? ranges_.Within(pause)
      : scopes.open.empty() ? pause.duration_ns
                            : std::max(scopes.all.inside.Within(pause), scheduling_.Within(pause)),
      pause.duration_ns - scopes.all.idle.Within(pause));
  lane.step.waiting_ns += pause.duration_ns - working_ns;
  if (!is_in_range && lane.step.first_kernel == 0 && lane.mark.duration_ns == 0 &&
      !lane.has_kernels_in_flight)
    lane.step.unexplained_pause_ns += working_ns;
}

// Each scope counts once in a step, unless one around it has the same argument.
void StepCutter::AddLoads(const PendingCall& call, const ScopeCursor& scopes, Lane& lane) {
  const auto find = [](auto& loads, uint32_t key) {
    return absl::c_find_if(loads, [&](const auto& load) { return load.first == key; });
  };
  Loads around;
  Loads& loads = lane.step.loads;
  for (const PendingScope* scope : scopes.open) {
    for (const auto& [key, value] : scope->loads) {
      if (around.size() == kMaxLoadsOfStep || find(around, key) != around.end()) continue;
      around.emplace_back(key, value);
      if (scope->start_ns <= lane.counted_until_ns) continue;
      if (const auto known = find(loads, key); known != loads.end()) {
        known->second += value;
      } else if (loads.size() < kMaxLoadsOfStep) {
        loads.emplace_back(key, value);
      }
    }
  }
  lane.counted_until_ns = call.start_ns + call.duration_ns / 2;
}

// Copies alone make no step, and stay for the next.
void StepCutter::EndStep(Lane& lane) {
  if (lane.step.first_kernel == 0) return;
  CutStep step = std::exchange(lane.step, {});
  lane.launches = 0;
  lane.counted_until_ns = -1;
  lane.step.previous_usual_ns = step.usual_ns;
  if (lane.mark.duration_ns == 0) lane.step.previous_kernel = lane.last_kernel;
  step.duration_ns = lane.gpu_end_ns - step.start_ns;
  if (step.start_ns > incomplete_until_ns_) steps_.push_back(std::move(step));
}

// A thread that has ended leaves its lane behind.
void StepCutter::ForgetOldLanes(int64_t cut_ns) {
  constexpr int64_t kMaxRestNs = 1'000'000'000;
  if (lanes_.size() < kMaxLanes / 2) return;
  absl::erase_if(lanes_,
                 [&](const auto& lane) { return lane.second.gpu_end_ns < cut_ns - kMaxRestNs; });
}

}  // namespace gpuscope::runtime
