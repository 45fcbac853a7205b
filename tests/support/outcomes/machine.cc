#include "support/outcomes/machine.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <stdexcept>
#include <utility>

namespace gpuscope::testing::outcomes {
namespace {

constexpr int64_t kNotYet = -1;

// An entry of a stream's queue: work, an event's record, or a wait for an event.
struct Entry {
  const Action* action = nullptr;
  int step = 0;
  int correlation = 0;
  int64_t ready_ns = 0;
  int64_t duration_ns = 0;
  const Entry* waits_for = nullptr;
  size_t collective = 0;  // its number among its rank's
  int64_t start_ns = kNotYet;
  int64_t end_ns = kNotYet;
};

struct Stream {
  std::deque<Entry> entries;
  std::vector<const Entry*> launches;  // the entries that fill the launch queue
  size_t finished = 0;
  int64_t free_ns = 0;
};

struct Process {
  std::map<int, Stream> streams;
  std::map<std::pair<int, int>, const Entry*> records;  // by event and step
  std::vector<int64_t> posts_ns;
  std::vector<int64_t> step_begins_ns;
  int64_t last_step_end_ns = 0;
  size_t collectives = 0;
  int calls = 0;
  Timeline timeline;
};

// A call that has begun, and returns when `awaited` have ended.
struct OpenCall {
  const Action* action = nullptr;
  int64_t start_ns = 0;
  int correlation = 0;
  std::vector<const Entry*> awaited;
  const Entry* record = nullptr;
  int64_t then_ns = 0;  // its own work after the wait
};

struct Runner {
  size_t rank = 0;
  int thread = 0;
  const Thread* code = nullptr;
  int step = -1;  // -1 is the start-up, and one past the last step is the final sync
  size_t next = 0;
  int64_t now_ns = 0;
  int graph_correlation = 0;
  std::vector<size_t> open_spans;
  std::optional<OpenCall> call;
};

struct Meeting {
  size_t arrived = 0;
  int64_t last_arrival_ns = 0;
};

bool IsMarker(const Action& action) {
  return action.kind == Action::kRecord || action.kind == Action::kStreamWait;
}

const char* CallName(const Action& action) {
  switch (action.kind) {
    case Action::kUpload:
      return action.blocks ? "cudaMemcpy" : "cudaMemcpyAsync";
    case Action::kDownload:
      return "cudaMemcpyAsync";
    case Action::kHostFunction:
      return "cudaLaunchHostFunc";
    case Action::kGraphLaunch:
      return "cudaGraphLaunch";
    case Action::kRecord:
      return "cudaEventRecord";
    case Action::kStreamWait:
      return "cudaStreamWaitEvent";
    case Action::kEventSync:
      return "cudaEventSynchronize";
    case Action::kStreamSync:
      return "cudaStreamSynchronize";
    case Action::kDeviceSync:
      return "cudaDeviceSynchronize";
    case Action::kMalloc:
      return "cudaMalloc";
    case Action::kFree:
      return "cudaFree";
    default:
      return "cudaLaunchKernel";
  }
}

// SplitMix64's finalizer.
uint64_t Mixed(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// The thread with the earliest clock that can go on takes its next action. The times of queued
// work are settled as soon as all that it depends on is known.
class Machine {
 public:
  explicit Machine(const Program& program)
      : program_(program), costs_(program.costs), processes_(program.ranks.size()) {
    for (size_t rank = 0; rank < program.ranks.size(); ++rank) {
      for (size_t thread = 0; thread < program.ranks[rank].size(); ++thread) {
        Runner& runner = runners_.emplace_back();
        runner.rank = rank;
        runner.thread = static_cast<int>(thread);
        runner.code = &program.ranks[rank][thread];
      }
    }
    int last_device = 0;
    for (const Action& action : program.ranks[0][0].step)
      last_device = std::max(last_device, DeviceOf(action.stream));
    for (int device = 0; device <= last_device; ++device)
      final_syncs_ = std::move(final_syncs_) + DeviceSync(device);
  }

  std::vector<Timeline> Run() {
    std::vector<Runner*> live;
    live.reserve(runners_.size());
    for (Runner& runner : runners_) live.push_back(&runner);
    while (!live.empty()) {
      std::stable_sort(live.begin(), live.end(),
                       [](const Runner* a, const Runner* b) { return a->now_ns < b->now_ns; });
      auto moved = live.begin();
      while (moved != live.end() && !Advance(**moved)) ++moved;
      if (moved == live.end()) throw std::logic_error("the modelled program deadlocks");
      if ((*moved)->step > program_.steps) live.erase(moved);
    }
    std::vector<Timeline> timelines;
    timelines.reserve(processes_.size());
    for (Process& process : processes_) timelines.push_back(Finish(process));
    return timelines;
  }

 private:
  int64_t Jittered(const Runner& runner, const Action& action, int64_t duration_ns) const {
    // All ranks agree on how long a collective takes.
    const size_t rank = action.kind == Action::kCollective ? 0 : runner.rank;
    uint64_t bits = program_.seed;
    for (const uint64_t part : {uint64_t{rank}, static_cast<uint64_t>(runner.thread),
                                static_cast<uint64_t>(runner.step), uint64_t{action.key}}) {
      bits = Mixed(bits + part + 1);
    }
    const double either_way = static_cast<double>(bits % 2001) / 1000 - 1;
    return static_cast<int64_t>(static_cast<double>(duration_ns) *
                                (1 + program_.jitter * either_way));
  }

  // Returns false if the thread has to wait for another.
  bool Advance(Runner& runner) {
    if (runner.call) return Return(runner);
    const Code* code = runner.step < 0 ? &runner.code->start_up : &runner.code->step;
    if (runner.step == program_.steps) code = runner.thread == 0 ? &final_syncs_ : nullptr;
    if (code == nullptr || runner.next == code->size()) {
      NextStep(runner);
      return true;
    }
    if (!Do(runner, (*code)[runner.next])) return false;
    ++runner.next;
    return true;
  }

  void NextStep(Runner& runner) {
    ++runner.step;
    runner.next = 0;
    if (runner.thread != 0 || runner.step > program_.steps) return;
    Process& process = processes_[runner.rank];
    if (runner.step > 0 && program_.marks_steps) Close(runner);
    if (runner.step == program_.steps) {
      process.last_step_end_ns = runner.now_ns;
      runner.now_ns += kUs;
      return;
    }
    process.step_begins_ns.push_back(runner.now_ns);
    if (program_.marks_steps)
      Open(runner, HostSpan::kScope, "ProfilerStep#" + std::to_string(runner.step));
  }

  // Each takes a little time, so that no two spans begin or end together.
  void Open(Runner& runner, HostSpan::Kind kind, const std::string& name) {
    std::vector<HostSpan>& spans = processes_[runner.rank].timeline.host;
    runner.open_spans.push_back(spans.size());
    spans.push_back({kind, name, runner.thread, runner.now_ns, kNotYet, 0});
    runner.now_ns += kMarkNs;
  }
  void Close(Runner& runner) {
    runner.now_ns += kMarkNs;
    processes_[runner.rank].timeline.host[runner.open_spans.back()].end_ns = runner.now_ns;
    runner.open_spans.pop_back();
    runner.now_ns += kMarkNs;
  }

  bool Do(Runner& runner, const Action& action) {
    Process& process = processes_[runner.rank];
    switch (action.kind) {
      case Action::kScope:
        Open(runner, HostSpan::kScope, action.name);
        return true;
      case Action::kFunction:
        Open(runner, HostSpan::kFunction, action.name);
        return true;
      case Action::kEnd:
        Close(runner);
        return true;
      case Action::kHost:
        runner.now_ns += Jittered(runner, action, action.duration_ns);
        return true;
      case Action::kPost:
        process.posts_ns.push_back(runner.now_ns);
        return true;
      case Action::kTake:
        if (process.posts_ns.size() <= static_cast<size_t>(runner.step)) return false;
        runner.now_ns =
            std::max(runner.now_ns, process.posts_ns[runner.step] + costs_.hand_over_ns);
        return true;
      case Action::kKernel:
      case Action::kUpload:
      case Action::kDownload:
      case Action::kCollective:
      case Action::kHostFunction:
        return Launch(runner, action);
      case Action::kGraphLaunch:
        runner.graph_correlation = Begin(runner, action, costs_.graph_launch_ns).correlation;
        return true;
      case Action::kRecord:
      case Action::kStreamWait:
        QueueMarker(runner, action);
        return true;
      case Action::kEventSync:
      case Action::kStreamSync:
      case Action::kDeviceSync:
      case Action::kMalloc:
      case Action::kFree:
        Wait(runner, action);
        return true;
    }
    return true;
  }

  OpenCall& Begin(Runner& runner, const Action& action, int64_t cost_ns) {
    runner.call = OpenCall();
    OpenCall& call = *runner.call;
    call.action = &action;
    call.start_ns = runner.now_ns;
    call.correlation = ++processes_[runner.rank].calls;
    runner.now_ns += Jittered(runner, action, cost_ns);
    return call;
  }

  bool Return(Runner& runner) {
    const OpenCall& call = *runner.call;
    int64_t end_ns = runner.now_ns;
    for (const Entry* entry : call.awaited) {
      if (entry->end_ns == kNotYet) return false;
      end_ns = std::max(end_ns, entry->end_ns + costs_.wake_ns);
    }
    runner.now_ns = end_ns + call.then_ns;
    const Action& action = *call.action;
    Timeline& timeline = processes_[runner.rank].timeline;
    timeline.host.push_back({HostSpan::kCall, CallName(action), runner.thread, call.start_ns,
                             runner.now_ns, call.correlation});
    if (action.kind == Action::kStreamWait || action.kind == Action::kEventSync ||
        action.kind == Action::kStreamSync || action.kind == Action::kDeviceSync) {
      timeline.waits.push_back({action, call.start_ns, runner.now_ns, call.correlation,
                                call.record ? call.record->correlation : -1,
                                call.record ? call.record->action->stream : -1});
    }
    runner.call.reset();
    return true;
  }

  Entry& Queue(Runner& runner, const Action& action) {
    Entry& entry = processes_[runner.rank].streams[action.stream].entries.emplace_back();
    entry.action = &action;
    entry.step = runner.step;
    entry.correlation = action.in_graph ? runner.graph_correlation : runner.call->correlation;
    entry.ready_ns = runner.now_ns;
    return entry;
  }

  bool Launch(Runner& runner, const Action& action) {
    Process& process = processes_[runner.rank];
    std::vector<const Entry*>& launches = process.streams[action.stream].launches;
    if (!action.in_graph) {
      const size_t depth = costs_.queue_depth;
      const int64_t room_ns =
          launches.size() < depth ? 0 : launches[launches.size() - depth]->end_ns;
      if (room_ns == kNotYet) return false;
      const int64_t start_ns = runner.now_ns;
      runner.now_ns = std::max(runner.now_ns, room_ns);
      if (action.loading_ns > 0 && runner.step == 0) {
        process.timeline.host.push_back({HostSpan::kLoading, "Runtime Triggered Module Loading",
                                         runner.thread, runner.now_ns + kMarkNs,
                                         runner.now_ns + action.loading_ns, 0});
        runner.now_ns += action.loading_ns;
      }
      Begin(runner, action, costs_.launch_ns).start_ns = start_ns;
    }
    Entry& entry = Queue(runner, action);
    entry.ready_ns += costs_.latency_ns;
    entry.duration_ns = Jittered(runner, action, action.duration_ns);
    if (action.kind == Action::kCollective) entry.collective = process.collectives++;
    if (!action.in_graph) {
      launches.push_back(&entry);
      if (action.blocks || program_.launches_block) runner.call->awaited = {&entry};
    }
    Settle();
    return true;
  }

  const Entry* RecordFor(const Runner& runner, const Action& action) const {
    const auto& records = processes_[runner.rank].records;
    const auto found = records.find({action.event, runner.step - action.steps_behind});
    return found == records.end() ? nullptr : found->second;
  }

  void QueueMarker(Runner& runner, const Action& action) {
    if (!action.in_graph) Begin(runner, action, costs_.call_ns);
    Entry& entry = Queue(runner, action);
    if (action.kind == Action::kRecord) {
      processes_[runner.rank].records[{action.event, runner.step}] = &entry;
    } else {
      entry.waits_for = RecordFor(runner, action);
      if (!action.in_graph) runner.call->record = entry.waits_for;
    }
    Settle();
  }

  void Wait(Runner& runner, const Action& action) {
    OpenCall& call = Begin(runner, action, action.duration_ns > 0 ? 0 : costs_.call_ns);
    call.then_ns = Jittered(runner, action, action.duration_ns);
    if (action.kind == Action::kEventSync) {
      call.record = RecordFor(runner, action);
      if (call.record != nullptr) call.awaited = {call.record};
      return;
    }
    const bool whole_device = action.kind == Action::kDeviceSync || action.blocks;
    for (const auto& [id, stream] : processes_[runner.rank].streams) {
      const bool covered = whole_device ? DeviceOf(id) == DeviceOf(action.stream)
                                        : action.kind == Action::kStreamSync && id == action.stream;
      if (covered && !stream.entries.empty()) call.awaited.push_back(&stream.entries.back());
    }
  }

  void Settle() {
    for (bool progress = true; progress;) {
      progress = false;
      for (Process& process : processes_) {
        for (auto& [id, stream] : process.streams) {
          while (stream.finished < stream.entries.size() && SettleFirst(stream, progress)) {
            stream.free_ns = stream.entries[stream.finished++].end_ns;
            progress = true;
          }
        }
      }
    }
  }

  // Returns whether the end of the stream's first unfinished entry is now known.
  bool SettleFirst(Stream& stream, bool& progress) {
    Entry& entry = stream.entries[stream.finished];
    if (IsMarker(*entry.action)) {
      const int64_t event_ns = entry.waits_for ? entry.waits_for->end_ns : 0;
      if (event_ns == kNotYet) return false;
      entry.end_ns = std::max({entry.ready_ns, stream.free_ns, event_ns});
      return true;
    }
    const bool arrives = entry.start_ns == kNotYet;
    entry.start_ns = std::max(entry.ready_ns, stream.free_ns + costs_.gap_ns);
    int64_t work_from_ns = entry.start_ns;
    if (entry.action->kind == Action::kCollective) {
      Meeting& meeting = meetings_[entry.collective];
      if (arrives) {
        ++meeting.arrived;
        meeting.last_arrival_ns = std::max(meeting.last_arrival_ns, entry.start_ns);
        progress = true;
      }
      if (meeting.arrived < processes_.size()) return false;
      work_from_ns = meeting.last_arrival_ns;
    }
    entry.end_ns = work_from_ns + entry.duration_ns;
    return true;
  }

  Timeline Finish(Process& process) const {
    Timeline timeline = std::move(process.timeline);
    std::vector<int64_t> work_ends_ns(program_.steps, 0);
    for (const auto& [id, stream] : process.streams) {
      for (const Entry& entry : stream.entries) {
        // CUPTI has no record of a host function.
        if (IsMarker(*entry.action) || entry.action->kind == Action::kHostFunction) continue;
        timeline.gpu.push_back({*entry.action, entry.start_ns, entry.end_ns, entry.correlation});
        if (entry.step >= 0)
          work_ends_ns[entry.step] = std::max(work_ends_ns[entry.step], entry.end_ns);
      }
    }
    timeline.step_starts_ns = process.step_begins_ns;
    timeline.step_starts_ns.push_back(process.last_step_end_ns);
    for (int step = 0; step < program_.steps; ++step) {
      int64_t& next_ns = timeline.step_starts_ns[step + 1];
      next_ns = std::max({next_ns, timeline.step_starts_ns[step], work_ends_ns[step]});
    }
    return timeline;
  }

  static constexpr int64_t kMarkNs = 20;

  const Program& program_;
  const Costs& costs_;
  std::vector<Process> processes_;
  std::vector<Runner> runners_;
  std::map<size_t, Meeting> meetings_;
  Code final_syncs_;
};

}  // namespace

std::vector<Timeline> Execute(const Program& program) { return Machine(program).Run(); }

double MeanStepNs(const std::vector<Timeline>& timelines, int warm_up) {
  double sum_ns = 0;
  for (const Timeline& timeline : timelines) {
    const std::vector<int64_t>& starts_ns = timeline.step_starts_ns;
    sum_ns += static_cast<double>(starts_ns.back() - starts_ns.at(warm_up)) /
              static_cast<double>(starts_ns.size() - 1 - warm_up);
  }
  return sum_ns / static_cast<double>(timelines.size());
}

}  // namespace gpuscope::testing::outcomes
