// The description of a GPU program: what each of its threads does in a step. Nothing in this folder
// shares code with the replay that it judges.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpuscope::testing::outcomes {

inline constexpr int64_t kUs = 1000;
inline constexpr int64_t kMs = 1000 * kUs;

// Streams 0 to 9 are on device 0, streams 10 to 19 on device 1, and so on.
inline constexpr int kStreamsPerDevice = 10;
inline int DeviceOf(int stream) { return stream / kStreamsPerDevice; }

enum class Memory : uint8_t { kPinned, kPageable };

struct Action {
  enum Kind : uint8_t {
    kScope,
    kFunction,
    kEnd,  // of the innermost scope or function
    kHost,
    kPost,
    kTake,
    kKernel,
    kUpload,
    kDownload,
    kCollective,
    kHostFunction,
    kGraphLaunch,
    kRecord,
    kStreamWait,
    kEventSync,
    kStreamSync,
    kDeviceSync,
    kMalloc,
    kFree,
  };

  Kind kind = kHost;
  std::string name;
  int64_t duration_ns = 0;
  int stream = 0;
  int event = 0;
  int steps_behind = 0;
  int64_t bytes = 0;
  Memory memory = Memory::kPinned;
  int64_t loading_ns = 0;  // a kernel's launch loads its module for so long in the first step
  bool blocks = false;     // a copy or a free holds the host until the GPU has caught up
  bool in_graph = false;   // a node of the graph that was launched last
  uint32_t key = 0;        // seeds its jitter, which therefore survives a fix
};

using Code = std::vector<Action>;

Code operator+(Code first, const Code& second);
Code Times(int count, const Code& code);

Code Scope(const std::string& name, const Code& body);
// A Python frame, named as PyTorch does: "file.py(30): function".
Code Function(const std::string& name, const Code& body);
Code Host(int64_t duration_ns);
// One thread posts a batch in each step, and another takes it.
Code Post();
Code Take();

Code Kernel(const std::string& name, int64_t duration_ns, int stream = 0);
Code Upload(Memory memory, int64_t bytes, int64_t duration_ns, int stream = 0);
Code Download(Memory memory, int64_t bytes, int64_t duration_ns, int stream = 0);
// It ends `duration_ns` after the last rank has begun it.
Code AllReduce(int64_t duration_ns, int stream = 0);
Code HostFunction(int64_t duration_ns, int stream = 0);

Code Record(int event, int stream = 0);
Code StreamWait(int stream, int event);
Code EventSync(int event, int steps_behind = 0);
Code StreamSync(int stream = 0);
Code DeviceSync(int device = 0);
Code Malloc(int64_t duration_ns);
// It waits for the device, and then takes `duration_ns`.
Code Free(int64_t duration_ns);

struct Thread {
  explicit Thread(Code each_step, Code before_steps = {});

  Code step;
  Code start_up;
};

// The first thread marks the steps.
using Rank = std::vector<Thread>;

// What the driver and the GPU take.
struct Costs {
  int64_t launch_ns = 5 * kUs;   // a call that queues work
  int64_t call_ns = 2 * kUs;     // any other call that need not wait
  int64_t latency_ns = 3 * kUs;  // from the end of a launch to its work, on an idle stream
  int64_t gap_ns = 1 * kUs;      // between queued operations
  int64_t wake_ns = 2 * kUs;     // from the end of the work to the end of the wait for it
  int64_t hand_over_ns = 15 * kUs;
  int64_t graph_launch_ns = 10 * kUs;
  int queue_depth = 1024;  // unfinished operations on a stream
};

struct Program {
  std::vector<Rank> ranks;
  int steps = 0;
  Costs costs;
  double jitter = 0;  // each duration varies by up to this share, either way
  uint32_t seed = 0;
  bool launches_block = false;  // as with CUDA_LAUNCH_BLOCKING=1
  bool marks_steps = true;
  bool has_sync_records = false;  // in its trace: they say what each wait was for
};

// A program of one thread.
Program Loop(int steps, const Code& step, const Code& start_up = {});

// The program in a few lines, for the message of a failure.
std::string Describe(const Program& program);

}  // namespace gpuscope::testing::outcomes
