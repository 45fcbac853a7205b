// The facts behind each kind of finding. They are plain data: tools/report puts them into words.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/cuda_api/calls.h"
#include "tools/analysis/graphs/argument.h"
#include "tools/analysis/snapshot/part_change.h"
#include "trace.pb.h"

namespace gpuscope::analysis {
namespace evidence {

// sync_stall, pageable_copy and alloc_in_loop. Times are sums over all the calls.
struct BlockingCall {
  struct HostCopy {
    uint64_t bytes = 0;  // 0 if unknown
    bool is_upload = false;
    bool is_pageable = false;
  };

  std::string call;
  cuda_api::CallRole role = cuda_api::CallRole::kOther;
  std::optional<HostCopy> copy;  // the call's own; for a sync, that of the preceding call
  int64_t blocked_ns = 0;
  int64_t idle_after_ns = 0;  // on the GPU, once the call has returned
};

// launch_bound
struct ShortGaps {
  int64_t idle_ns = 0;  // exceeds the gain if a busier device caps the gain
};

// host_gap
struct HostCode {
  bool blames_nearest_call = false;  // no scope was open, so the stack is that of a nearby call
};

// graph_churn
struct RebuiltGraphs {
  uint64_t replays = 0;
  std::optional<VaryingArgument> argument;
  bool executables_pile_up = false;
  int64_t unexplained_rise_bytes = 0;  // while they piled up; 0 if small or unknown
  bool device_wide = false;            // that rise may include other processes' memory
};

struct GrowthRate {
  uint64_t bytes = 0;
  bool per_step = false;  // otherwise per second
};

// memory_growth, in allocations that the trace holds.
struct LiveAllocations {
  pb::MemoryKind kind = pb::MEMORY_UNKNOWN;
  std::string allocator;  // for MEMORY_TRACKED
  std::optional<uint32_t> device;
  GrowthRate rate;
  int64_t held_bytes = 0;
};

// memory_growth, in memory that the driver counts as used and that no allocation explains.
struct UnexplainedMemory {
  uint32_t device = 0;
  bool device_wide = false;
  int64_t rise_bytes = 0;
  std::optional<GrowthRate> rate;  // empty if it rose while executable graphs piled up
};

// exposed_communication
struct ExposedCommunication {
  std::string gpu;                 // such as "rank 3"
  std::string collective;          // the one with the most exposed time
  bool lacks_other_ranks = false;  // if so, the gain includes waiting for those ranks
};

// straggler
struct LateGpu {
  std::string gpu;
  bool in_collectives = false;  // otherwise it was compared at the ends of steps
  uint64_t comparisons = 0;
};

// unclosed_scope
struct UnclosedScope {
  // The numbers go into ids, and so must not change.
  enum class Symptom : uint8_t { kOutlivedParent = 0, kPiledUp = 1, kOpenAtExit = 2 };

  Symptom symptom = Symptom::kOutlivedParent;
  bool is_range = false;
};

// unfinished_work and hang: the oldest GPU operation that had not finished.
struct UnfinishedOperation {
  std::string name;                 // empty if CUPTI withheld it
  std::optional<std::string> call;  // the launch call
  std::optional<int64_t> age_ns;    // time since the launch call; only in a hang
  std::optional<uint32_t> device;
  uint64_t later_operations = 0;  // also unfinished, perhaps only because they wait for it
};

// hang, with no unfinished operation in the trace.
struct StuckInCall {
  uint32_t thread = 0;
  std::string call;
  int64_t blocked_ns = 0;
};
struct StuckInHostCode {
  uint32_t thread = 0;
};
struct HangNotInTrace {};

// slow_step
struct SlowPart {
  PartChange part;  // the part that grew most
  bool has_typical_run = false;
};

// slow_step, where the run that fired the snapshot took about as long as its neighbours.
struct OrdinaryRun {
  int64_t duration_ns = 0;
  int64_t typical_ns = 0;
};

// unused_device
struct UnusedDevices {
  std::vector<uint32_t> devices;
};

// too_many_devices
struct SkippedDevices {
  uint64_t examined = 0;
};

}  // namespace evidence

using FindingEvidence =
    std::variant<evidence::BlockingCall, evidence::ShortGaps, evidence::HostCode,
                 evidence::RebuiltGraphs, evidence::LiveAllocations, evidence::UnexplainedMemory,
                 evidence::ExposedCommunication, evidence::LateGpu, evidence::UnclosedScope,
                 evidence::UnfinishedOperation, evidence::StuckInCall, evidence::StuckInHostCode,
                 evidence::HangNotInTrace, evidence::SlowPart, evidence::OrdinaryRun,
                 evidence::UnusedDevices, evidence::SkippedDevices>;

}  // namespace gpuscope::analysis
