#include "tools/analysis/prediction/pricer.h"

#include <utility>

#include "tools/analysis/prediction/sample.h"

namespace gpuscope::analysis {

Pricer::Pricer(const AnalysisContext& source)
    : context(source),
      trace(source.trace),
      shared_graph(std::make_shared<replay::Graph>(BuildReplayGraph(source))),
      graph(*shared_graph),
      recorded(replay::Run(replay::Plan(graph))),
      critical(replay::CriticalPath(graph, recorded)) {
  for (const replay::Span& span : graph.spans) spans_ns_ += span.weight * LengthNs(recorded, span);
  spans_ns_ *= graph.wall_share;
}

double Pricer::MostGainedBy(const replay::Edit& edit) const {
  if (edit.own_streams || !edit.dropped.empty() || edit.endless_queues) return 1;
  for (const uint32_t task : edit.unblocked) {
    if (critical[task] && recorded[task].edge != replay::EdgeKind::kThread) return 1;
  }
  double ns = 0;
  const auto add = [&](uint32_t index, double share) {
    const replay::Task& task = graph.tasks[index];
    if (critical[index]) ns += task.weight * share * static_cast<double>(task.duration_ns);
  };
  for (const auto& [task, factor] : edit.scalings) add(task, 1 - factor.likely);
  for (const uint32_t task : edit.moved) add(task, 1);
  return ShareOf(ns);
}

bool Pricer::Price(replay::Edit edit, Finding& finding, double min_share) const {
  if (edit.empty() || MostGainedBy(edit) < min_share * 3 / 4) return false;
  std::array<replay::Gain, replay::kOutlooks> gains = {GainOf(Run(edit))};
  if (gains[0].recurring_share < min_share) return false;
  for (const replay::Outlook outlook : {replay::Outlook::kUnkind, replay::Outlook::kKind}) {
    replay::Plan plan(graph, edit, outlook);
    gains[static_cast<size_t>(outlook)] = GainOf(replay::Run(plan, outlook));
  }
  finding.gain = replay::Predict(graph, gains);
  finding.edit = std::make_shared<replay::Edit>(std::move(edit));
  return true;
}

}  // namespace gpuscope::analysis
