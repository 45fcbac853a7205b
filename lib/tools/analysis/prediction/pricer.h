// Prices the edits that detectors propose, by replaying one trace's graph.
#pragma once

#include <memory>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/replay/prediction.h"

namespace gpuscope::analysis {

// A fault is reported if fixing it gains this share of steady time.
inline constexpr double kMinGainShare = 0.02;

class Pricer {
 public:
  explicit Pricer(const AnalysisContext& source);

  // The likely outcome.
  replay::Schedule Run(const replay::Edit& edit) const {
    return replay::Run(replay::Plan(graph, edit));
  }
  replay::Gain GainOf(const replay::Schedule& after) const {
    return replay::GainOf(graph, recorded, after);
  }
  double ShareGainedBy(const replay::Edit& edit) const { return GainOf(Run(edit)).recurring_share; }
  replay::Prediction Predict(const replay::Edit& edit) const {
    return replay::Predict(graph, recorded, edit);
  }

  // The share of steady time that these nanoseconds of the graph's tasks stand for. Apply the
  // tasks' weights first.
  double ShareOf(double weighted_ns) const { return spans_ns_ > 0 ? weighted_ns / spans_ns_ : 0; }
  // An edit that only shortens or moves tasks gains no more than it takes off the critical path, so
  // most edits need no replay to be turned down.
  double MostGainedBy(const replay::Edit& edit) const;

  // If the edit gains `min_share` or more, gives it and its gain to the finding, and returns true.
  bool Price(replay::Edit edit, Finding& finding, double min_share = kMinGainShare) const;

  // Whether the task is host code outside all scopes, in a program that marks its work with them.
  // That may be a server waiting for a request.
  bool HasNoWork(const replay::Task& task) const {
    return task.kind == replay::TaskKind::kHostCode && task.scope == model::kNoRow &&
           context.idle.working.Within(task) < task.duration_ns - task.duration_ns / 2;
  }

  const AnalysisContext& context;
  const model::Trace& trace;
  const std::shared_ptr<const replay::Graph> shared_graph;
  const replay::Graph& graph;
  const replay::Schedule recorded;
  const std::vector<bool> critical;  // by task

 private:
  double spans_ns_ = 0;
};

}  // namespace gpuscope::analysis
