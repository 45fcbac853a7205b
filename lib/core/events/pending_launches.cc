#include "core/events/pending_launches.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "core/cuda_api/calls.h"
#include "crash.pb.h"

namespace gpuscope::events {
namespace {

constexpr size_t kMaxWaitedStreams = 1024;

size_t BytesOf(const BegunCall& call) { return 2 * sizeof call + call.event.size(); }

pb::OperationKind KindLaunchedBy(absl::string_view call) {
  const cuda_api::CallInfo info = cuda_api::ClassifyCall(call);
  if (info.role == cuda_api::CallRole::kLaunchGraph) return pb::OPERATION_GRAPH;
  if (info.Has(cuda_api::kQueuesKernels)) return pb::OPERATION_KERNEL;
  return info.Has(cuda_api::kQueuesMemset) ? pb::OPERATION_MEMSET : pb::OPERATION_MEMCPY;
}

}  // namespace

template <class Condition>
void PendingLaunches::ForgetIf(Condition forgets) {
  unfinished_.erase(std::remove_if(unfinished_.begin(), unfinished_.end(), forgets),
                    unfinished_.end());
  unfinished_bytes_ = 0;
  for (const Launch& launch : unfinished_) unfinished_bytes_ += BytesOf(launch.call);
}

void PendingLaunches::Begin(BegunCall call) {
  const uint32_t thread = call.thread;
  Return(thread, call.start_ns, /*succeeded=*/true);  // in case the last one's return was dropped
  in_call_[thread] = std::move(call);
}

void PendingLaunches::Return(uint32_t thread, int64_t time_ns, bool succeeded) {
  auto launch = in_call_.extract(thread);
  if (launch && succeeded) Add(std::move(launch.mapped()), time_ns);
}

void PendingLaunches::Add(BegunCall call, int64_t returned_ns) {
  if (unrecorded_.size() < budget_bytes_ / 2 / sizeof(Unrecorded)) {
    unrecorded_.push_back({call.correlation, returned_ns});
  } else {
    ++unlisted_;
    last_unlisted_ns_ = returned_ns;
  }
  unfinished_bytes_ += BytesOf(call);
  unfinished_.push_back({std::move(call), returned_ns});
  if (unfinished_bytes_ > budget_bytes_ / 2) KeepWithinBudget();
}

// The oldest is what the others wait for, and the newest is where the thread had got to.
void PendingLaunches::KeepWithinBudget() {
  ForgetFinished();
  if (unfinished_bytes_ <= budget_bytes_ / 8 * 3) return;
  const size_t quarter = unfinished_.size() / 4;
  const Launch* const first = unfinished_.data();
  const Launch* const last = &unfinished_.back();
  ForgetIf(
      [&](const Launch& launch) { return &launch > first + quarter && &launch < last - quarter; });
}

void PendingLaunches::NoteWait(const EventView& event) {
  if (waited_ticks_.size() >= kMaxWaitedStreams) {
    ForgetFinished();
    waited_ticks_.clear();
  }
  uint64_t& ticks = waited_ticks_[{event.value, event.id}];
  ticks = std::max(ticks, event.extra);
}

void PendingLaunches::ForgetFinished() {
  ForgetIf([&](const Launch& launch) {
    const EventView event(launch.call.event);
    const auto was_awaited_on = [&](uint64_t stream) {
      const auto wait = waited_ticks_.find({event.value, stream});
      return wait != waited_ticks_.end() && wait->second > event.ticks;
    };
    return was_awaited_on(event.id) || was_awaited_on(kAnyStream);
  });
}

void PendingLaunches::Settle(const Batch& batch, int64_t settled_ns) {
  if (unfinished_.empty() && CountWithoutRecord() == 0) return;
  absl::flat_hash_set<uint64_t> recorded;
  for (const format::Operation& row : batch.records.operations) recorded.insert(row.correlation);
  const auto is_settled = [&](const Unrecorded& launch) {
    return launch.returned_ns < settled_ns || recorded.contains(launch.correlation);
  };
  unrecorded_.erase(std::remove_if(unrecorded_.begin(), unrecorded_.end(), is_settled),
                    unrecorded_.end());
  absl::erase_if(in_call_,
                 [&](const auto& entry) { return recorded.contains(entry.second.correlation); });
  if (last_unlisted_ns_ < settled_ns) unlisted_ = 0;
  const absl::flat_hash_set<uint64_t> running(batch.still_running.begin(),
                                              batch.still_running.end());
  for (Launch& launch : unfinished_)
    launch.seen_running |= running.contains(launch.call.correlation);
  ForgetIf([&](const Launch& launch) {
    return !launch.seen_running && is_settled({launch.call.correlation, launch.returned_ns});
  });
}

void PendingLaunches::Restate(format::Records& to) {
  ForgetFinished();
  for (auto& [thread, call] : std::exchange(in_call_, {})) Add(std::move(call), format::kMaxTimeNs);
  for (const Launch& launch : unfinished_) {
    const EventView event(launch.call.event);
    format::Call& call = to.calls.emplace_back();
    call.start_ns = launch.call.start_ns;
    call.correlation = launch.call.correlation;
    call.thread = launch.call.thread;
    call.name = to.strings.Intern(event.file);
    call.domain = static_cast<uint8_t>(event.line);
    format::Shape shape;
    shape.kind = static_cast<uint8_t>(KindLaunchedBy(event.file));
    shape.name = to.strings.Intern(event.name);
    shape.device = static_cast<uint32_t>(event.extra);
    shape.context = static_cast<uint32_t>(event.value);
    shape.stream = format::kNoId;  // the event has the program's handle, not CUPTI's id
    format::Operation& operation = to.unfinished.emplace_back();
    operation.correlation = call.correlation;
    operation.shape = to.shapes.Intern(shape);
  }
}

void PendingLaunches::Save(crashpb::Decoder& to) {
  ForgetFinished();
  for (const Launch& launch : unfinished_) launch.call.Save(*to.add_launches());
  for (const auto& [thread, call] : in_call_) call.Save(*to.add_launches_in_call());
  to.set_launches_without_record(unrecorded_.size() + unlisted_);
}

void PendingLaunches::Restore(const crashpb::Decoder& from) {
  for (const crashpb::OpenCall& call : from.launches()) Add(BegunCall::Restore(call), 0);
  for (const crashpb::OpenCall& call : from.launches_in_call()) Begin(BegunCall::Restore(call));
  unrecorded_.clear();
  unlisted_ = from.launches_without_record();
}

}  // namespace gpuscope::events
