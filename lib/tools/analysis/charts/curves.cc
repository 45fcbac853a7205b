#include "tools/analysis/charts/curves.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/base/casts.h"
#include "absl/container/btree_map.h"
#include "absl/strings/str_cat.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/abbreviated.h"

namespace gpuscope::analysis {
namespace {

constexpr size_t kMaxOutliers = 10;

// Keeps the lowest and the highest point of each bucket. It keeps the last point too, because a
// level holds until the next point, which may be many buckets later.
template <class Point, class Coordinate, class Value>
std::vector<Point> Downsampled(const std::vector<Point>& points, Coordinate Point::*x,
                               Value Point::*value) {
  if (points.size() <= 2 * kCurveBuckets) return points;
  const Coordinate origin = points.front().*x;
  const Coordinate width =
      (std::max(points.back().*x, origin) - origin) / Coordinate{kCurveBuckets} + 1;
  std::vector<Point> kept;
  for (auto first = points.begin(); first != points.end();) {
    const auto end = std::find_if(first, points.end(), [&](const Point& point) {
      return (point.*x - origin) / width != ((*first).*x - origin) / width;
    });
    const auto [lowest, highest] = std::minmax_element(
        first, end, [&](const Point& a, const Point& b) { return a.*value < b.*value; });
    const auto [earlier, later] = std::minmax({lowest, highest});
    kept.push_back(*earlier);
    if (later != earlier) kept.push_back(*later);
    if (std::prev(end) != later) kept.push_back(*std::prev(end));
    first = end;
  }
  return kept;
}

// An outlier exceeds the median both by 25% and by eight median absolute deviations, which is about
// five standard deviations of normal jitter.
void FindOutliers(const std::vector<StepPoint>& points, StepCurve& curve) {
  constexpr int64_t kMedianDeviations = 8;
  std::vector<int64_t> times_ns;
  for (const StepPoint& point : points) {
    if (!point.warm_up) times_ns.push_back(point.duration_ns);
  }
  if (times_ns.empty()) return;
  curve.slowest_ns = *absl::c_max_element(times_ns);
  curve.median_ns = base::Percentile(times_ns, 50).value_or(0);
  for (int64_t& time_ns : times_ns) time_ns = std::abs(time_ns - curve.median_ns);
  const int64_t jitter_ns =
      std::min(base::Percentile(times_ns, 50).value_or(0), format::kMaxTimeNs / kMedianDeviations);
  curve.outlier_above_ns = curve.median_ns;
  base::Accumulate(curve.outlier_above_ns,
                   std::max(curve.median_ns / 4, kMedianDeviations * jitter_ns));
  std::vector<StepPoint> outliers;
  absl::c_copy_if(points, std::back_inserter(outliers), [&](const StepPoint& point) {
    return !point.warm_up && point.duration_ns > curve.outlier_above_ns;
  });
  curve.outlier_count = outliers.size();
  curve.outliers.resize(std::min(outliers.size(), kMaxOutliers));
  absl::c_partial_sort_copy(outliers, curve.outliers, [](const StepPoint& a, const StepPoint& b) {
    return a.duration_ns > b.duration_ns;
  });
}

int64_t SinceStart(const model::Trace& trace, int64_t time_ns) {
  return std::max(time_ns, int64_t{0}) -
         std::clamp(trace.state.start_ns(), int64_t{0}, std::max(time_ns, int64_t{0}));
}

MemoryCurve CurveOf(const AnalysisContext& context, uint32_t device, DeviceLevels levels) {
  MemoryCurve curve;
  curve.process = context.process;
  curve.device = device;
  curve.until_ns = SinceStart(context.trace, context.trace.state.until_ns());
  for (Levels* all : {&levels.allocated, &levels.used, &levels.unexplained}) {
    for (Level& level : *all) level.time_ns = SinceStart(context.trace, level.time_ns);
    const size_t count = all->size();
    *all = Downsampled(*all, &Level::time_ns, &Level::bytes);
    curve.downsampled |= all->size() < count;
    if (count > 0) curve.until_ns = std::max(curve.until_ns, all->back().time_ns);
  }
  curve.levels = std::move(levels);
  return curve;
}

}  // namespace

StepCurve CurveOfSteps(const AnalysisContext& context) {
  std::vector<StepPoint> points;
  for (uint32_t position = 0; position < context.steps.all.size(); ++position) {
    const Step& step = context.steps.all[position];
    if (!step.whole) continue;
    points.push_back({position, SinceStart(context.trace, step.time.start_ns),
                      step.time.duration_ns, step.warm_up});
  }
  StepCurve curve;
  curve.process = context.process;
  curve.name = context.steps.origin.name;
  curve.count = points.size();
  curve.points = Downsampled(points, &StepPoint::position, &StepPoint::duration_ns);
  FindOutliers(points, curve);
  return curve;
}

MemoryCurve CurveOfDevice(const AnalysisContext& context, const MemoryLevels& levels,
                          uint32_t device) {
  return CurveOf(context, device, levels.devices.at(device));
}

MemoryCurve CurveOfGrowth(const AnalysisContext& context, const MemoryLevels& levels,
                          GrowingMemory memory) {
  if (memory.category == model::kNoRow) return CurveOfDevice(context, levels, memory.device);
  const MemoryCategory& category = levels.categories[memory.category];
  MemoryCurve curve = CurveOf(context, memory.device, {category.live, {}, {}, false});
  curve.name = category.IsTracked()
                   ? absl::StrCat("Allocator ", Abbreviated(category.account.allocator))
                   : absl::StrCat(model::MemoryKindName(category.account.kind), " memory");
  return curve;
}

std::vector<CounterCurve> CurvesOfCounters(const AnalysisContext& context) {
  using Point = CounterCurve::Point;
  const model::Trace& trace = context.trace;
  absl::btree_map<absl::string_view, std::vector<Point>> by_name;
  for (const format::Counter& counter : trace.records.counters) {
    if (const auto value = absl::bit_cast<double>(counter.value_bits); std::isfinite(value))
      by_name[trace.records.strings[counter.name]].push_back(
          {SinceStart(trace, counter.time_ns), value});
  }
  std::vector<CounterCurve> curves;
  curves.reserve(by_name.size());
  for (auto& [name, points] : by_name) {
    absl::c_stable_sort(points, [](auto& a, auto& b) { return a.time_ns < b.time_ns; });
    curves.push_back({context.process, std::string(name),
                      std::max(SinceStart(trace, trace.state.until_ns()), points.back().time_ns),
                      Downsampled(points, &Point::time_ns, &Point::value)});
  }
  return curves;
}

}  // namespace gpuscope::analysis
