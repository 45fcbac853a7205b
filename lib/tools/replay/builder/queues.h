// The state of a window's streams while its calls are gone through in the order in which they were
// made: what has been queued on each so far.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "tools/replay/builder/window_build.h"

namespace gpuscope::replay {

// Tasks that something waits for.
using Targets = absl::InlinedVector<uint32_t, 4>;

struct Queue {
  enum class Kind : uint8_t { kIndependent, kLegacyDefault, kBlocking };

  uint32_t lane = 0;  // a position in Graph::streams
  uint32_t context = 0;
  Kind kind = Kind::kIndependent;
  std::vector<int64_t> queued_ns;  // parallel to the stream's tasks
  std::vector<uint32_t> launches;  // one operation of each launch
  size_t finished_launches = 0;
  uint32_t host_function = model::kNoRow;  // a call that queued one behind the last task
};

// What one thread has done so far.
struct Issuer {
  struct Event {
    uint32_t task;  // the last that the thread had queued
    bool links_streams = false;
  };

  void RecordEvent() {
    constexpr size_t kMaxEvents = 16;
    if (events.size() == kMaxEvents) events.pop_back();
    events.insert(events.begin(), {last_task});
  }

  uint32_t last_task = kNoTask;                             // that it queued
  uint32_t last_upload = kNoTask, last_download = kNoTask;  // of its long ones
  std::vector<Event> events;                                // the last few, latest first
  uint32_t unknown_events = 0;                              // how many its next operation waits for
  uint32_t host_function = model::kNoRow;  // a call that queued one since `last_task`
};

class Queues {
 public:
  explicit Queues(WindowBuild& build);

  // Adds the stream if it is new, which moves the others.
  Queue& Of(uint32_t device, uint32_t context, uint32_t stream);
  Queue* Find(uint32_t context, uint32_t stream);
  Queue& OfTask(uint32_t task) { return queues_[graph_.tasks[task].lane - build_.first_stream]; }
  Issuer& IssuerOf(const Call& call) {
    return issuers_[graph_.tasks[call.task].lane - build_.first_thread];
  }

  void Append(Queue& queue, uint32_t task, int64_t queued_ns);
  // kNoTask if nothing has been queued.
  uint32_t Tail(const Queue& queue) const;
  // The last task that was queued by `queued_ns` and had ended by `ended_ns`, or kNoTask.
  uint32_t LastTask(const Queue& queue, int64_t queued_ns, int64_t ended_ns) const;
  // The tails, ended by `ended_ns`, of the streams that the rules of the legacy default stream
  // make `queue` wait for.
  Targets ImplicitTargets(const Queue& queue, int64_t ended_ns) const;
  // The last task before the event that `wait` names, or kNoTask.
  uint32_t EventTarget(const model::Wait& wait, int64_t ended_ns);
  // An operation that ended so shortly before `time_ns` that it was probably awaited, and later
  // than `after_ns`. It is not on the stream `other_than`.
  uint32_t JustEnded(int64_t time_ns, int64_t after_ns, uint32_t other_than) const;

  // The streams that were used last, latest first. There are at most 64, which keeps a wait for all
  // of them cheap.
  const std::vector<uint32_t>& recent() const { return recent_; }
  Queue& operator[](uint32_t position) { return queues_[position]; }

 private:
  WindowBuild& build_;
  Graph& graph_;
  std::vector<Queue> queues_;
  std::vector<Issuer> issuers_;
  std::vector<uint32_t> recent_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> positions_;  // by context and id
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, Queue::Kind> kinds_;
  std::vector<std::pair<uint64_t, int64_t>> call_starts_ns_;  // by correlation; filled on demand
};

// Splits `call` after `head_ns` into the part before it blocks and the part after.
void Block(WindowBuild& build, uint32_t call, WaitKind kind, int64_t head_ns,
           const Targets& targets);

// Links a sync, a run of polls or a free to the work that it waited for. `wait` may be null.
void LinkWait(WindowBuild& build, Queues& queues, uint32_t call, const model::Wait* wait);

// A delay on a stream that is longer than this is a task of its own.
inline constexpr int64_t kMaxLagNs = 50'000;

}  // namespace gpuscope::replay
