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
  explicit IdSpace(uint32_t first_invented) : next_(first_invented) {}
  uint32_t Invent();
  // `wanted` itself, unless that is taken or 0.
  uint32_t AttributedIdle(uint32_t wanted);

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

// As PyTorch files it: "cpu_op" or "user_annotation".
absl::string_view ScopeCategory(const model::Trace& trace, const format::Scope& scope);

// What to say of the trace's kCapturedScope slices.
absl::string_view WhyScopesHaveNoHostSide(const model::Trace& trace);

// `merged`: the file holds other traces too, so names must say which this is.
Layout LayOut(const model::Trace& trace, bool merged, FileIds& ids);

}  // namespace gpuscope::chrome
