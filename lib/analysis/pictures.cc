#include "analysis/pictures.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuscope::analysis {
namespace {

// Past the limit, drops the lightest; of equals, the latest.
template <class Curve, class Weigh>
void Keep(Curve curve, std::vector<Curve>& curves, Weigh weigh) {
  curves.push_back(std::move(curve));
  if (curves.size() <= Pictures::kMostCurves) return;
  const auto lightest = std::min_element(curves.rbegin(), curves.rend(),
                                         [&](auto& a, auto& b) { return weigh(a) < weigh(b); });
  curves.erase(std::next(lightest).base());
}

}  // namespace

Pictures::Key Pictures::KeyOf(const Finding& finding) {
  return {finding.process, finding.kind, finding.scope, finding.message,
          finding.worst ? finding.worst->start_ns : 0};
}

void Pictures::Add(const Subject& subject, absl::Span<const Finding> findings) {
  const MemoryLevels levels = FollowMemory(subject.trace);
  AddFindings(subject, levels, findings);
  if (StepCurve steps = FollowSteps(subject); steps.count > 0) {
    ++step_curves_seen_;
    Keep(std::move(steps), steps_, [](const StepCurve& curve) { return curve.slowest_ns; });
  }
  for (const auto& [device, unused] : levels.devices) {
    Keep(CurveOfDevice(subject, levels, device), memory_, [](const MemoryCurve& curve) {
      return std::max(Peak(curve.levels.allocated), Peak(curve.levels.used));
    });
  }
}

void Pictures::AddFindings(const Subject& subject, const MemoryLevels& levels,
                           absl::Span<const Finding> findings) {
  leaders_.insert(leaders_.end(), findings.begin(), findings.end());
  leaders_ = RankFindings(std::move(leaders_));
  leaders_.resize(std::min(leaders_.size(), kMostFindings));
  std::map<Key, Picture> earlier = std::exchange(of_findings_, {});
  for (const Finding& finding : leaders_) {
    if (finding.process != subject.process) {
      of_findings_.insert(earlier.extract(KeyOf(finding)));
    } else if (finding.growing) {
      of_findings_.emplace(KeyOf(finding), CurveOfGrowth(subject, levels, *finding.growing));
    } else {
      AddTimeline(subject, finding);
    }
  }
}

void Pictures::AddTimeline(const Subject& subject, const Finding& finding) {
  if (finding.worst) of_findings_.emplace(KeyOf(finding), CutTimeline(subject, *finding.worst));
}

const Pictures::Picture* Pictures::Of(const Finding& finding) const {
  const auto found = of_findings_.find(KeyOf(finding));
  return found == of_findings_.end() ? nullptr : &found->second;
}

}  // namespace gpuscope::analysis
