// Describes the end of a snapshot of a hang or a crash: where each thread was, and what the GPU had
// not finished.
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
  bool began_earlier = false;  // began before the trace, so `open_ns` is a lower bound
};

struct HungThread {
  uint32_t thread = 0;
  std::string name;
  std::string scope;              // the path of the innermost open scope
  std::vector<OpenScope> scopes;  // oldest first, including the ranges that it began
  std::string call;               // the call that it is blocked in; empty if none
  int64_t blocked_ns = 0;
  std::vector<model::SourceLine> stack;  // of the call, or else the line of the innermost scope
};

// A launch call and its operation. The call's fields are empty if it was made before the trace, and
// the operation's fields are empty if CUPTI withheld its record.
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
  // The longest blocked in a call first. Ties go to the stalled thread, then to
  // threads inside a scope, then to the lowest id.
  std::vector<HungThread> threads;
  // Oldest first, since the others may only be waiting for the oldest. A launch from before the
  // trace counts as older than any other.
  std::vector<UnfinishedLaunch> launches;
  // The thread that fired the trigger or, for a range, the worker that the range waited for.
  uint32_t stalled_thread = 0;
  int64_t until_ns = 0;  // ages are counted back from this time
};

// Empty if the trace was cut off before the hang or the crash.
std::optional<Hang> DescribeHang(const AnalysisContext& context);

Finding HangFinding(const pb::Snapshot& trigger, const Hang& hang);

}  // namespace gpuscope::analysis
