// Finds steps in what a program marks: its scopes, its ranges and its Python functions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/model/name_kinds.h"
#include "core/model/trace.h"
#include "tools/analysis/steps/candidate.h"
#include "tools/analysis/steps/launches.h"

namespace gpuscope::analysis {

// The scopes and ranges of one trace, as candidates. A result is empty if no scope qualifies.
class ScopeCandidates {
 public:
  explicit ScopeCandidates(const model::Trace& trace);

  // The scope or range whose name or path is `name`.
  Candidate Named(absl::string_view name) const;
  Candidate ProfilerStep() const;
  // The outermost scope that repeats, and itself launches over half of the GPU time.
  Candidate LaunchingMost() const;
  // The outermost scope that repeats throughout most of the work, and launches a tenth of it. It is
  // one of several scopes that stand side by side in the loop.
  Candidate SpanningMost(const LaunchedWork& work) const;
  // The outermost scope that runs in most of `turns` turns of a loop, and in none twice.
  Candidate RunningAbout(size_t turns) const;
  // A range, or a scope that launches little itself, that keeps time with the launches. It does so
  // if its name says that it is a step, or it runs `turns` times, or its runs all see the same
  // number of launches.
  Candidate Pacing(const LaunchedWork& work, size_t turns, bool needs_step_name) const;
  // The innermost scope that is named as a step and launches most of the work in its one run.
  Candidate OnlyStep() const;

 private:
  struct PathFacts {
    uint32_t runs = 0;
    uint32_t depth = 0;
    int64_t first_ns = INT64_MAX;
    int64_t last_ns = 0;
    int64_t launched_ns = 0;  // GPU time launched under it, nested scopes included
    uint32_t last_thread = 0;
    bool repeats = false;  // on one thread, or one run after another on several
    model::NameKind kind = model::NameKind::kOther;
    bool is_range = false;
    bool is_warm_up = false;  // by its name, or that of a scope around it
  };

  absl::string_view NameOf(uint32_t path) const;
  // Of the paths that repeat and `qualify`, one that is named as a step comes first, then the
  // shallowest, and then the one with the most work.
  template <class Qualifies>
  uint32_t Outermost(Qualifies qualifies) const;
  Candidate OfPath(uint32_t path) const;
  void BeginWithEarlierSibling(uint32_t path, Candidate& candidate) const;

  const model::Trace& trace_;
  std::vector<PathFacts> paths_;
  int64_t launched_ns_ = 0;  // outside warm-up scopes
};

// The calls of the Python function `name`.
Candidate NamedPythonFunction(const model::Trace& trace, absl::string_view name);

// The Python function during whose calls most of the work is launched. One that is named as a step
// comes first, then one that is called `turns` times, and then the one with the fewest calls.
Candidate RepeatingPythonFunction(const model::Trace& trace, const LaunchedWork& work,
                                  size_t turns);

}  // namespace gpuscope::analysis
