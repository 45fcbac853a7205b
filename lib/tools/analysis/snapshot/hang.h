// Where was each thread, and what had the GPU not finished, when a hang was saved?
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

struct OpenScope {
  std::string name;
  bool is_range = false;
  int64_t open_ns = 0;
  bool began_earlier = false;  // than the trace, so that it has been open for longer
};

struct HungThread {
  uint32_t thread = 0;
  std::string name;
  std::string scope;              // the path of the innermost open one
  std::vector<OpenScope> scopes;  // oldest first, with the ranges that it began
  std::string call;               // that it is blocked in; empty if none
  int64_t blocked_ns = 0;
  std::vector<model::SourceLine> stack;  // of the call, or else the line of the innermost scope
};

// Either half can be missing: the launch lies before the trace, or CUPTI withheld the operation.
struct UnfinishedLaunch {
  std::string call;
  uint32_t thread = 0;
  std::optional<int64_t> age_ns;
  std::string scope;
  std::vector<model::SourceLine> stack;

  std::string name;
  std::optional<uint32_t> device, stream;
};

struct Hang {
  std::vector<HungThread> threads;         // those in a call first, then the one that fired it
  std::vector<UnfinishedLaunch> launches;  // oldest first; the others may be waiting for that one
  int64_t until_ns = 0;                    // from which all ages are counted back
};

// Empty if the trace was cut off before the hang.
std::optional<Hang> DescribeHang(const AnalysisContext& context);

Finding BlameHang(const pb::Snapshot& trigger, const Hang& hang);

}  // namespace gpuscope::analysis
