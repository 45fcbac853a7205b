// The dependency graph of a run: what the host and the GPU did, and what each thing waited for.
//
// A loop that prepares, launches and waits has this graph for each step:
//
//   thread   [host code] -> [launch] -> [sync] ------------> [wait] -> ...
//                               |                              ^
//   stream        ... -------> [kernel] -----------------------+
//
// A task starts when the last of its edges allows. Each edge has a lag, chosen so that an unedited
// replay gives exactly the recorded times. Time in which a call blocks is no task: it is the
// distance from the call to its wait.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "core/cuda_api/calls.h"
#include "core/model/trace.h"

namespace gpuscope::replay {

inline constexpr uint32_t kNoTask = UINT32_MAX;

enum class TaskKind : uint8_t {
  kHostCode,
  kHandOver,  // from another thread's event until this thread resumes
  kCall,      // a CUDA call, up to the point at which it blocks
  kWait,      // the rest of a call, from the moment at which it stops blocking
  kOperation,
  kHostFunction,  // a callback that holds up a stream
  kUnknownWork,   // a delay on a stream that the trace does not explain
  kJoin,          // takes no time
};

enum class WaitKind : uint8_t { kNone, kSync, kPolls, kCopy, kFree, kFullQueue, kBlockingLaunch };

// What runs an operation. Different engines can work at the same time.
enum class Engine : uint8_t { kCompute, kUpload, kDownload, kCommunication };
inline constexpr size_t kEngines = 4;

// The interval is the recorded one.
struct Task : format::Interval {
  bool IsOnHost() const { return kind <= TaskKind::kWait; }
  bool IsOnStream() const { return kind >= TaskKind::kOperation && kind < TaskKind::kJoin; }

  // A row of the trace's operations, or else a position in Graph::calls. For an operation, `call`
  // is its launch, if the graph has it.
  uint32_t operation = model::kNoRow;
  uint32_t call = model::kNoRow;
  uint32_t scope = model::kNoRow;  // of host code: the innermost that is not an operator
  uint32_t thread = 0;             // of a task on the host, as the trace has it
  uint32_t lane = 0;               // a position in Graph::threads or Graph::streams
  float device_share = 1;          // of a kernel: the share of the multiprocessors that it can use
  float weight = 1;                // how many like it the run has, if the graph is a sample
  TaskKind kind = TaskKind::kJoin;
  Engine engine = Engine::kCompute;
  bool pinned = false;  // it starts no earlier than it did; so does a task with no edges
  bool steady = false;  // it lies in steady time, so a finding may blame it
};

// A CUDA call, or a run of polls that amounts to one wait.
struct Call : format::Interval {
  int64_t BlockedNs(absl::Span<const Task> tasks) const {
    return wait == kNoTask ? 0 : tasks[wait].start_ns - tasks[task].end_ns();
  }

  uint32_t row = model::kNoRow;  // of the trace's calls; kNoRow for polls that have no rows there
  uint32_t name = 0;
  uint32_t stack = 0;
  uint32_t scope = model::kNoRow;  // the innermost, which may be an operator
  uint32_t task = kNoTask;
  uint32_t wait = kNoTask;
  uint32_t first_operation = kNoTask;  // a task
  uint32_t operations = 0;
  cuda_api::CallInfo info;
  WaitKind wait_kind = WaitKind::kNone;
  bool target_is_guess = false;  // it did not block, so its event may be any earlier one
};

enum class EdgeKind : uint8_t {
  kThread,
  kHandOver,
  kLaunch,
  kStream,
  kDefaultStream,  // between the legacy default stream and a blocking stream
  kEvent,          // between streams, or between the nodes of a graph
  kEngine,         // between two copies that need the same link
  kAwait,          // from GPU work to the call that waits for it
  kQueue,          // from GPU work to the launch that needs its place in the queue
  kCollective,
  kStep,
};

struct Edge {
  double lag_ns = 0;  // may be negative: a kernel can start before its launch returns
  uint32_t from = 0;
  uint32_t to = 0;
  EdgeKind kind = EdgeKind::kThread;
  bool from_start = false;  // the lag counts from the start of `from`, not from its end
};

// Threads that work strictly in turn, such as PyTorch's autograd thread and its caller, are one.
struct Thread {
  std::vector<uint32_t> tasks;  // in order
  uint32_t id = 0;
  // Apart from its waits, its tasks are those from `begin` up to `end`.
  uint32_t begin = 0;
  uint32_t end = 0;
};

struct Stream {
  std::vector<uint32_t> tasks;  // in order
  uint32_t device = 0;
  uint32_t id = 0;
  uint32_t window = 0;  // each window of a sample has its own streams
};

// A stretch of the run whose length is measured, from the end of one task to the end of another.
struct Span {
  uint32_t begin = 0;
  uint32_t end = 0;
  uint32_t step = model::kNoRow;
  double weight = 1;         // as for a task
  bool is_prologue = false;  // it counts towards the run's time, but is no step
  bool is_first = false;     // of several steps, so it fills a pipeline that the others find full
  // A first step that is like the others, and follows a warm-up that the replay leaves as it was.
  // A real change would apply there too, so this step is taken to gain what the others do.
  bool gains_like_others = false;
};

// Typical costs in this trace, for what an edit adds or uncovers.
struct Costs {
  int64_t launch_ns = 5'000;       // of a launch call
  int64_t fast_launch_ns = 5'000;  // of one among the fastest tenth
  int64_t latency_ns = 3'000;      // from its return to the start of the work on an idle stream
  int64_t gap_ns = 1'000;          // between two operations that were both queued in time
};

struct Graph {
  // Sorts the edges by their ends, and fills `first_edge` and `order`. An edge that would close a
  // cycle is dropped, which only a wrong guess or a damaged trace can cause.
  void Finish();

  // Positions in `edges`.
  uint32_t EdgesBegin(uint32_t task) const { return first_edge[task]; }
  uint32_t EdgesEnd(uint32_t task) const { return first_edge[task + 1]; }

  std::vector<Task> tasks;
  std::vector<Edge> edges;
  std::vector<Call> calls;  // those of one thread are together, and in order
  std::vector<Thread> threads;
  std::vector<Stream> streams;
  std::vector<Span> spans;
  std::vector<uint32_t> first_edge;
  std::vector<uint32_t> order;  // of the tasks; every edge points forwards in it

  Costs costs;
  int64_t origin_ns = 0;  // replayed times count from here
  double step_ns = 0;     // the mean steady step of the whole trace, or the run if it has none
  double wall_share = 1;  // the run's time over the sum of its steps; 1/4 for four loops at once
  bool has_steps = false;
  bool is_sample = false;
  bool has_guessed_edges = false;  // the trace did not say what some wait was for
};

}  // namespace gpuscope::replay
