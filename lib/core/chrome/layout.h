// Decides on which process and thread of a Chrome trace each slice is drawn.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/model/trace.h"

namespace gpuscope::chrome {

// Hands out pids or tids that are unique in the file.
class IdSpace {
 public:
  explicit IdSpace(uint32_t first_generated) : next_(first_generated) {}
  uint32_t Generate();
  // Returns `wanted`, or a generated id if that is taken or 0.
  uint32_t Claim(uint32_t wanted);

 private:
  uint32_t next_;
  absl::flat_hash_set<uint32_t> taken_;
};

struct FileIds {
  IdSpace pids{4194304};  // above any Linux pid, so that GPU 1 is not taken for pid 1
  IdSpace tids{5000000};
};

struct Track {
  uint32_t pid;
  uint32_t tid;
  std::string name;
  uint32_t overflow_of = 0;  // for a track of slices that overlap: the tid of their own track
};

enum class SliceKind : uint8_t {
  kScope,          // row: a scope or mark
  kCall,           // row: a call
  kOperation,      // row: an operation
  kProjected,      // row: the scope that was projected
  kCapturedScope,  // row: the path of a scope that a graph node was captured under
  kWait,           // row: a wait
  kOverhead,       // row: an overhead
  kLoss,           // row: a loss
};

struct Slice : format::Interval {
  uint32_t row = 0;
  uint32_t track : 24;
  SliceKind kind : 8;
};

struct Layout {
  // Of a device, or of the host for format::kNoId.
  uint32_t PidOf(uint32_t device) const {
    return device == format::kNoId ? host_pid : device_pids.at(device);
  }

  uint32_t host_pid = 0;
  absl::btree_map<uint32_t, uint32_t> device_pids;          // by device index
  std::vector<std::pair<uint32_t, std::string>> processes;  // pid and name, in display order
  std::vector<Track> tracks;                                // in display order
  std::vector<Slice> slices;  // in file order: the host's before the GPUs', parents first
};

// The scope's category in PyTorch's terms: "cpu_op" or "user_annotation".
absl::string_view ScopeCategory(const model::Trace& trace, const format::Scope& scope);

// Why the trace's kCapturedScope slices have no slice on a host thread: "captured in graph" or
// "launched earlier".
absl::string_view CapturedScopeReason(const model::Trace& trace);

// `merged` says that the file holds other traces too, so that names must identify the process.
Layout BuildLayout(const model::Trace& trace, bool merged, FileIds& ids);

}  // namespace gpuscope::chrome
