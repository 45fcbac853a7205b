// A model of a continuous-batching server, in virtual time. It gives a trace, and beside it the
// truth as the server itself measured it. Equal options give equal runs, so a fault can be cured
// and the outcome compared with a prediction.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/summary.h"

namespace gpuscope::testing {

enum class ServerFault : uint8_t {
  kCollection,
  kLoading,
  kOffCpu,
  kGraphMiss,
  kSlowKernel,
  kSlowCall
};

struct ServerOptions {
  unsigned seed = 1;
  int requests = 200;
  double gap_ms = 44;  // between arrivals, on average
  bool has_scopes = true;
  bool overlaps = true;        // the scheduler runs a step ahead of the GPU
  bool has_grids = true;       // otherwise every kernel has one block, whatever its work
  int long_prompt_every = 25;  // requests; 0 for never
  int chunk_tokens = 384;      // the most that one step prefills
  int max_graph_batch = 32;
  int slow_path_above = 32;  // larger batches take a kernel that costs 6 ms more
  double attention_factor = 1;
  int64_t schedule_ns = 1'500'000;
  std::map<int, ServerFault> faults = {};  // by step
  int64_t fault_ns = 90'000'000;
  std::string host = "node";
};

struct ServerRun {
  struct Request {
    int64_t arrival_ns = 0, admitted_ns = 0;
    std::vector<int64_t> tokens_ns;
  };
  struct Planted : format::Interval {
    ServerFault fault = ServerFault::kCollection;
  };

  model::Trace Trace() const;
  analysis::Summary Summarize(const std::string& request = "") const;

  pb::State state;
  format::Records records;
  std::map<int, Request> requests;  // by id, from 1000
  std::vector<Planted> planted;
  std::vector<std::pair<int, int64_t>> long_prompts;  // each one's request, and when its work ended
  int steps_without_graph = 0;
};

ServerRun RunServer(const ServerOptions& options);

}  // namespace gpuscope::testing
