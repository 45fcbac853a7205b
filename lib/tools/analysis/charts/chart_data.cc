#include "tools/analysis/charts/chart_data.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "tools/analysis/findings/ranking.h"

namespace gpuscope::analysis {
namespace {

// Adds `curve`. Past the limit, drops the curve of least weight, or the latest of them in a tie.
template <class Curve, class Weigh>
void Keep(Curve curve, std::vector<Curve>& curves, Weigh weigh) {
  curves.push_back(std::move(curve));
  if (curves.size() <= ChartData::kMostCurves) return;
  const auto lightest = std::min_element(curves.rbegin(), curves.rend(),
                                         [&](auto& a, auto& b) { return weigh(a) < weigh(b); });
  curves.erase(std::next(lightest).base());
}

}  // namespace

void ChartData::Add(const AnalysisContext& context, absl::Span<const Finding> findings) {
  const MemoryLevels levels = FollowMemory(context.trace);
  AddFindings(context, levels, findings);
  if (StepCurve steps = FollowSteps(context); steps.count > 0) {
    ++step_curves_seen_;
    Keep(std::move(steps), steps_, [](const StepCurve& curve) { return curve.slowest_ns; });
  }
  for (const auto& [device, unused] : levels.devices) {
    Keep(CurveOfDevice(context, levels, device), memory_, [](const MemoryCurve& curve) {
      return std::max(Peak(curve.levels.allocated), Peak(curve.levels.used));
    });
  }
}

void ChartData::AddFindings(const AnalysisContext& context, const MemoryLevels& levels,
                            absl::Span<const Finding> findings) {
  leaders_.insert(leaders_.end(), findings.begin(), findings.end());
  leaders_ = RankFindings(std::move(leaders_));
  if (leaders_.size() > kMostFindings)
    leaders_.erase(leaders_.begin() + kMostFindings, leaders_.end());
  std::map<Key, Picture> earlier = std::exchange(of_findings_, {});
  for (const Finding& finding : leaders_) {
    if (finding.process != context.process) {
      of_findings_.insert(earlier.extract(KeyOf(finding)));
    } else if (finding.growing) {
      of_findings_.emplace(KeyOf(finding), CurveOfGrowth(context, levels, *finding.growing));
    } else {
      AddTimeline(context, finding);
    }
  }
}

void ChartData::AddTimeline(const AnalysisContext& context, const Finding& finding) {
  if (finding.worst) of_findings_.emplace(KeyOf(finding), CutTimeline(context, *finding.worst));
}

const ChartData::Picture* ChartData::Of(const Finding& finding) const {
  const auto found = of_findings_.find(KeyOf(finding));
  return found == of_findings_.end() ? nullptr : &found->second;
}

}  // namespace gpuscope::analysis
