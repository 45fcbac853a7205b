#include "tools/diff/units.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "core/model/left_out.h"

namespace gpuscope::diff {
namespace {

using model::kNoRow;

Units StepsAsUnits(const analysis::AnalysisContext& context) {
  Units units;
  std::vector<uint32_t> of_step;
  for (const analysis::Step& step : context.steps.all) {
    const bool is_unit = step.whole && !step.warm_up;
    of_step.push_back(is_unit ? static_cast<uint32_t>(units.times.size()) : kNoRow);
    if (is_unit) units.times.push_back(step.time);
  }
  for (const uint32_t call : context.trace.operation_call) {
    const uint32_t step = call == kNoRow ? kNoRow : context.steps.call_step[call];
    units.of_operation.push_back(step == kNoRow ? kNoRow : of_step[step]);
  }
  return units;
}

// The kernels after the warm-up, on the device that ran the most of them.
std::vector<const format::Operation*> MainKernels(const analysis::AnalysisContext& context) {
  absl::btree_map<uint32_t, std::vector<const format::Operation*>> by_device;
  for (const format::Operation& operation : context.trace.records.operations) {
    const format::Shape& shape = context.trace.ShapeOf(operation);
    if (model::RunsKernels(shape) && context.steps.IsSteady(operation.start_ns)) {
      by_device[shape.device].push_back(&operation);
    }
  }
  std::vector<const format::Operation*> largest;
  for (auto& [device, kernels] : by_device) {
    if (kernels.size() > largest.size()) largest = std::move(kernels);
  }
  return largest;
}

struct Repeats {
  std::vector<std::pair<size_t, size_t>> spans;  // [first, end) in the list of kernels
  size_t length = 0;                             // of each span, in kernels
};

// `anchors` are the positions of the kernels that have one name. Cuts at every `stride`th anchor,
// and returns the spans that hold the most common multiset of kernels.
//
// `sums` are prefix sums of a random number for each name, so the difference of two sums is a hash
// of a span that ignores order. Order must not matter, since streams interleave differently each
// time.
Repeats RepeatsBetween(const std::vector<size_t>& anchors, size_t stride,
                       const std::vector<uint64_t>& sums) {
  absl::btree_map<uint64_t, Repeats> by_content;
  for (size_t i = stride; i < anchors.size(); i += stride) {
    const size_t from = anchors[i - stride];
    Repeats& repeats = by_content[sums[anchors[i]] - sums[from]];
    repeats.spans.emplace_back(from, anchors[i]);
    repeats.length = anchors[i] - from;
  }
  Repeats largest;
  for (auto& [content, repeats] : by_content) {
    if (repeats.spans.size() > largest.spans.size()) largest = std::move(repeats);
  }
  return largest;
}

// The longest sequence that repeats three times or more and makes up most of the run.
Repeats FindRepeats(const model::Trace& trace,
                    const std::vector<const format::Operation*>& kernels) {
  constexpr size_t kMaxAnchorsPerUnit = 8;
  absl::btree_map<uint32_t, std::vector<size_t>> positions;  // by name
  std::vector<uint64_t> numbers(trace.records.strings.size());
  absl::c_generate(numbers, std::mt19937_64(numbers.size()));
  std::vector<uint64_t> sums{0};
  for (const format::Operation* kernel : kernels) {
    const uint32_t name = trace.ShapeOf(*kernel).name;
    positions[name].push_back(sums.size() - 1);
    sums.push_back(sums.back() + numbers[name]);
  }
  Repeats best;
  for (const auto& [name, anchors] : positions) {
    for (size_t stride = 1; stride <= kMaxAnchorsPerUnit; ++stride) {
      Repeats repeats = RepeatsBetween(anchors, stride, sums);
      const size_t count = repeats.spans.size();
      // Needs three repeats, 80% of the spans alike, and more than half of all kernels covered.
      if (count < 3 || 5 * count < 4 * ((anchors.size() - 1) / stride) ||
          2 * count * repeats.length <= kernels.size())
        continue;
      if (std::pair(repeats.length, count) > std::pair(best.length, best.spans.size()))
        best = std::move(repeats);
      break;
    }
  }
  return best;
}

Units UnitsByTime(const model::Trace& trace, std::vector<format::Interval> times) {
  Units units{std::move(times), {}};
  uint32_t next = 0;
  for (const format::Operation& operation : trace.records.operations) {
    while (next < units.times.size() && units.times[next].end_ns() <= operation.start_ns) ++next;
    const bool is_inside =
        next < units.times.size() && units.times[next].start_ns <= operation.start_ns;
    units.of_operation.push_back(is_inside ? next : kNoRow);
  }
  return units;
}

Units SequenceAsUnits(const analysis::AnalysisContext& context) {
  const std::vector<const format::Operation*> kernels = MainKernels(context);
  std::vector<format::Interval> times;
  for (const auto& [from, to] : FindRepeats(context.trace, kernels).spans) {
    times.push_back({kernels[from]->start_ns, kernels[to]->start_ns - kernels[from]->start_ns});
  }
  return UnitsByTime(context.trace, std::move(times));
}

Units WholeRunAsUnit(const model::Trace& trace) {
  const std::vector<format::Operation>& operations = trace.records.operations;
  if (operations.empty()) return {};
  int64_t end_ns = 0;
  for (const format::Operation& operation : operations)
    end_ns = std::max(end_ns, operation.end_ns());
  return UnitsByTime(trace, {{operations[0].start_ns, end_ns - operations[0].start_ns}});
}

}  // namespace

Units CutIntoUnits(const analysis::AnalysisContext& context, Basis basis) {
  if (basis == Basis::kSteps) return StepsAsUnits(context);
  return basis == Basis::kSequence ? SequenceAsUnits(context) : WholeRunAsUnit(context.trace);
}

}  // namespace gpuscope::diff
