#include "core/backlog.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "core/clock.h"
#include "core/life_cycle.h"
#include "core/log.h"
#include "core/streams.h"

namespace sim {
namespace {

// What decides a step's order. It is a copy, since a held step can destroy its own stream.
struct Lane {
  static constexpr uint32_t kWholeDevice = 0;

  const Device* device = nullptr;
  uint32_t stream_id = kWholeDevice;
  bool non_blocking = true;

  bool operator==(const Lane& other) const {
    return device == other.device && stream_id == other.stream_id;
  }

  bool WaitsFor(const Lane& earlier) const {
    if (device != earlier.device) return false;
    if (stream_id == kWholeDevice || stream_id == earlier.stream_id) return true;
    return !non_blocking && !earlier.non_blocking &&
           (stream_id == kLegacyStreamId || earlier.stream_id == kLegacyStreamId);
  }
};

Lane LaneOf(const Stream& stream) { return {stream.device, stream.id, stream.non_blocking}; }

struct HeldStep {
  Lane lane;
  Step step;
  Completion after;
  // For a host function: it runs before `step`, once that stream is ready.
  std::function<void()> host_function;
  const Stream* host_stream = nullptr;
  Completion done = Completion::Held();
};

struct Backlog {
  // In order of issue, and guarded by the machine's lock. A step stays here until its records are
  // out and its bytes have moved, so that nothing overtakes it.
  std::list<HeldStep> steps;

  std::once_flag started;
  std::mutex mutex;
  std::condition_variable woken;
  bool has_news = false;  // Guarded by `mutex`.
};

Backlog& GetBacklog() {
  static auto* const backlog = new Backlog;
  return *backlog;
}

thread_local bool in_host_function = false;

bool IsLaneHeld(const Lane& lane) {
  const std::list<HeldStep>& steps = GetBacklog().steps;
  return std::any_of(steps.begin(), steps.end(),
                     [&](const HeldStep& earlier) { return lane.WaitsFor(earlier.lane); });
}

Completion Append(HeldStep held) { return GetBacklog().steps.emplace_back(std::move(held)).done; }

struct Turn {
  std::list<HeldStep>::iterator held;
  uint64_t due_ns = kNeverNs;
};

// Host functions come last, since one may block for as long as it likes.
Turn NextTurn() {
  const Transaction machine;
  std::list<HeldStep>& steps = GetBacklog().steps;
  std::vector<Lane> ahead;
  Turn next;
  for (auto held = steps.begin(); held != steps.end(); ++held) {
    const bool is_free = !held->after.IsHeld() &&
                         std::none_of(ahead.begin(), ahead.end(),
                                      [&](const Lane& lane) { return held->lane.WaitsFor(lane); });
    if (is_free && held->host_stream == nullptr) return {held, 0};
    if (is_free && ReadyAtNs(*held->host_stream) < next.due_ns) {
      next = {held, ReadyAtNs(*held->host_stream)};
    }
    if (std::count(ahead.begin(), ahead.end(), held->lane) == 0) ahead.push_back(held->lane);
  }
  return next;
}

void TakeTurn(std::list<HeldStep>::iterator held) {
  if (held->host_function) {
    in_host_function = true;
    held->host_function();
    in_host_function = false;
  }
  uint64_t end_ns = 0;
  {
    Transaction machine;
    end_ns = held->step(machine);
  }
  const Transaction machine;
  held->done.Resolve(end_ns);
  GetBacklog().steps.erase(held);
}

void WorkOffBacklog() {
  Backlog& backlog = GetBacklog();
  while (GetPhase() == Phase::kRunning) {
    const Turn turn = NextTurn();
    const uint64_t now_ns = NowNs();
    if (turn.due_ns <= now_ns) {
      TakeTurn(turn.held);
      continue;
    }
    std::unique_lock lock(backlog.mutex);
    backlog.woken.wait_for(lock, std::chrono::nanoseconds(turn.due_ns - now_ns),
                           [&] { return backlog.has_news; });
    backlog.has_news = false;
  }
}

// Other steps need no wake-up: they become free only when that thread finishes an earlier one.
void AnnounceHostFunction() {
  Backlog& backlog = GetBacklog();
  std::call_once(backlog.started, [] { std::thread(WorkOffBacklog).detach(); });
  const std::lock_guard lock(backlog.mutex);
  backlog.has_news = true;
  backlog.woken.notify_one();
}

std::function<void()> WithLogLine(const HostCall& host_call, const Stream& stream) {
  return [host_call, device = stream.device->ordinal, stream_id = stream.id,
          correlation = CurrentCall().correlation] {
    const uint64_t start_ns = CuptiNowNs();
    host_call.function();
    if (!IsLogging()) return;
    LogLine("host_function")
        .Add("device", device)
        .Add("stream", stream_id)
        .Add("correlation", correlation)
        .Add("start_ns", start_ns)
        .Add("end_ns", CuptiNowNs())
        .Write();
  };
}

}  // namespace

bool IsHeld(Transaction& /*machine*/, const Stream& stream) { return IsLaneHeld(LaneOf(stream)); }

Completion Hold(Transaction& /*machine*/, Stream& stream, Step step, const Completion& after) {
  return Append({LaneOf(stream), std::move(step), after, nullptr});
}

Completion IssueHostCall(Transaction& machine, Stream& stream, const HostCall& host_call) {
  machine.Defer(AnnounceHostFunction);
  const auto release_stream = [&stream](Transaction&) {
    Occupy(stream, NowNs());
    return stream.idle_at_ns;
  };
  return Append({LaneOf(stream), release_stream, {}, WithLogLine(host_call, stream), &stream});
}

Completion DeviceIdle(Transaction& /*machine*/, const Device& device) {
  const Lane lane{&device};
  if (!IsLaneHeld(lane)) return Completion(device.idle_at_ns);
  return Append({lane, [&device](Transaction&) { return device.idle_at_ns; }, {}, nullptr});
}

bool InHostFunction() { return in_host_function; }

}  // namespace sim
