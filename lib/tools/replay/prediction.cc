#include "tools/replay/prediction.h"

#include <algorithm>
#include <cmath>

namespace gpuscope::replay {
namespace {

void Extend(Estimate& estimate, double ns) {
  estimate.low_ns = std::min(estimate.low_ns, RoundNs(ns));
  estimate.high_ns = std::max(estimate.high_ns, RoundNs(ns));
}

}  // namespace

int64_t RoundNs(double ns) {
  constexpr double kMaxNs = 0x1p61;
  return std::isnan(ns) ? 0 : std::llround(std::clamp(ns, -kMaxNs, kMaxNs));
}

Gain GainOf(const Graph& graph, const Schedule& before, const Schedule& after) {
  struct Sum {
    double Share() const { return before_ns > 0 ? gain_ns / before_ns : 0; }
    double before_ns = 0, gain_ns = 0;
  } steps, all, recurring;
  const auto add = [&](const Span& span) {
    const double before_ns = span.weight * LengthNs(before, span);
    const double gain_ns = span.gains_like_others ? before_ns * recurring.Share()
                                                  : before_ns - span.weight * LengthNs(after, span);
    for (Sum* sum :
         {&all, span.is_prologue ? nullptr : &steps, span.is_first ? nullptr : &recurring}) {
      if (sum != nullptr) *sum = {sum->before_ns + before_ns, sum->gain_ns + gain_ns};
    }
  };
  for (const bool firsts : {false, true}) {
    for (const Span& span : graph.spans) {
      if (span.is_first == firsts) add(span);
    }
  }
  return {steps.Share() * graph.step_ns, all.gain_ns * graph.wall_share, recurring.Share()};
}

void Prediction::Include(const Gain& gain) {
  Extend(per_step, std::min(gain.step_ns, static_cast<double>(step_ns)));
  Extend(total, gain.run_ns);
}

Prediction Predict(const Graph& graph, const std::array<Gain, kOutlooks>& gains) {
  // Two runs of one program differ too, and a guessed edge may be wrong.
  const double margin = (graph.has_guessed_edges ? 0.08 : 0.03) + (graph.is_sample ? 0.03 : 0);
  const Gain& likely = gains[static_cast<size_t>(Outlook::kLikely)];
  const auto exactly = [](double ns) { return Estimate{RoundNs(ns), RoundNs(ns), RoundNs(ns)}; };
  Prediction prediction{RoundNs(graph.step_ns), exactly(likely.step_ns), exactly(likely.run_ns),
                        graph.has_steps};
  // A gain that is most of the step is known as well as the rest of the step is.
  const double rest_ns = graph.step_ns - likely.step_ns;
  const double share = likely.step_ns > rest_ns ? margin * rest_ns / likely.step_ns : margin;
  for (const Gain& gain : gains) {
    for (const double sign : {-share, share}) {
      // The margin alone does not turn a gain into a loss.
      const auto vary = [&](double ns, double likely_ns) {
        return std::max(ns + sign * likely_ns, ns < 0 || likely_ns < 0 ? Plan::kCut : 0);
      };
      prediction.Include({vary(gain.step_ns, likely.step_ns), vary(gain.run_ns, likely.run_ns)});
    }
  }
  return prediction;
}

Prediction AtMost(int64_t lost_ns, int64_t steady_ns, int64_t step_ns, bool has_steps) {
  const double share = static_cast<double>(lost_ns) /
                       static_cast<double>(std::max({steady_ns, lost_ns, int64_t{1}}));
  const int64_t each_ns = RoundNs(share * static_cast<double>(step_ns));
  return {step_ns, {each_ns, 0, each_ns}, {lost_ns, 0, lost_ns}, has_steps};
}

Prediction Predict(const Graph& graph, const Schedule& before, const Edit& edit) {
  std::array<Gain, kOutlooks> gains;
  for (size_t i = 0; i < kOutlooks; ++i) {
    Plan plan(graph, edit, static_cast<Outlook>(i));
    gains[i] = GainOf(graph, before, Run(plan, static_cast<Outlook>(i)));
  }
  return Predict(graph, gains);
}

}  // namespace gpuscope::replay
