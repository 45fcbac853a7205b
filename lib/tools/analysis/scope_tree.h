// Sums host and GPU time for each scope path, over one or more traces.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/unattributed.h"

namespace gpuscope::analysis {

// GPU figures include nested scopes.
struct ScopeTotal {
  std::string path;
  std::string name;
  size_t depth = 0;
  bool is_range = false;
  bool is_operator = false;  // a framework's operator, such as aten::mm
  uint64_t count = 0;        // times the host ran it
  uint64_t replays = 0;      // graph launches that ran work captured under it
  uint64_t open = 0;         // runs that had not ended when the trace did
  int64_t host_ns = 0;
  int64_t gpu_ns = 0;
  uint64_t kernels = 0;
  // Host percentiles use the runs that have both ends in the trace. GPU percentiles use the runs
  // and replays that launched work.
  std::optional<int64_t> host_p50_ns, host_p99_ns, gpu_p50_ns, gpu_p99_ns;
};

class ScopeTreeBuilder {
 public:
  void Add(const model::Trace& trace);

  // Parents before their children, and siblings in the order in which they first ran.
  std::vector<ScopeTotal> Finish();
  const AttributionSummary& attribution() const { return attribution_; }

 private:
  struct Node {
    ScopeTotal total;
    uint32_t parent = 0;
    int64_t first_ns = INT64_MAX;
    std::map<std::pair<bool, std::string>, uint32_t> children;  // by is_range and name
    std::vector<int64_t> host_samples_ns, gpu_samples_ns;
  };
  class TraceAdder;

  uint32_t Child(uint32_t parent, absl::string_view name, bool is_range);

  std::vector<Node> nodes_{1};  // the first is the root
  AttributionSummary attribution_;
};

}  // namespace gpuscope::analysis
