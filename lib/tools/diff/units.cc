#include "tools/diff/units.h"

#include <algorithm>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/hash/hash.h"
#include "core/base/tally.h"
#include "core/model/interval_set.h"
#include "core/model/left_out.h"
#include "tools/analysis/lost_records.h"
#include "tools/analysis/steps/launches.h"

namespace gpuscope::diff {
namespace {

using model::kNoRow;

// Fills in what follows from `times` and `of_operation`. The number of graphs that were traced
// whole tells runs apart, but not steps, since a graph may hold a layer or a pass.
void MeasureUnits(const model::Trace& trace, bool counts_graphs, Units& units) {
  UnitSeries& series = units.series;
  for (const format::Interval& time : units.times)
    series.times_ns.push_back(static_cast<double>(time.duration_ns));
  series.wall_ns = static_cast<double>(model::IntervalSet(units.times).total_ns());
  series.phase.resize(series.size());
  series.sizes.resize(series.size());
  const std::vector<uint64_t> name_hashes = analysis::NameHashesOfShapes(trace.records);
  absl::btree_map<uint64_t, analysis::Phase::Work> kernels;
  for (size_t row = 0; row < units.of_operation.size(); ++row) {
    if (units.of_operation[row] == kNoRow) continue;
    const format::Operation& operation = trace.records.operations[row];
    const format::Shape& shape = trace.ShapeOf(operation);
    series.sizes[units.of_operation[row]] +=
        absl::HashOf(shape.grid[0], shape.grid[1], shape.grid[2], shape.bytes);
    if (counts_graphs ? !model::RunsKernels(shape) : shape.kind != pb::OPERATION_KERNEL) continue;
    analysis::Phase::Work& sum = kernels[name_hashes[operation.shape]];
    sum.count += 1;
    sum.ns += static_cast<double>(operation.duration_ns);
  }
  const auto count = static_cast<double>(series.size());
  for (const auto& [hash, sum] : kernels)
    series.kernels.push_back({hash, sum.count / count, sum.ns / count});
  series.begins_mid_run = trace.state.has_snapshot() || (!analysis::LacksLaunchCalls(trace) &&
                                                         trace.operation_call.front() == kNoRow);
}

// A program that names its arguments anew in each step gets only the first few compared.
void AddArguments(const format::Records& records, const format::Scope& scope, size_t unit,
                  UnitSeries& series) {
  constexpr size_t kMaxArguments = 16;
  for (uint32_t i = 0; i < scope.argument_count; ++i) {
    const format::Argument& argument = records.arguments[scope.first_argument + i];
    const std::string name(records.strings[argument.key]);
    if (series.arguments.size() == kMaxArguments && series.arguments.count(name) == 0) continue;
    std::vector<uint64_t>& values = series.arguments[name];
    values.resize(unit + 1);
    values[unit] = argument.type == pb::ARGUMENT_TEXT
                       ? absl::HashOf(records.strings[static_cast<uint32_t>(argument.value)])
                       : absl::HashOf(argument.value);
  }
}

// The first or the last step lacks the time that lies between the others. It gets the usual
// amount, or else a short run would seem faster than a long one.
format::Interval TimeWithGap(const analysis::Steps& steps, const analysis::Step& step) {
  format::Interval time = step.time;
  if (!step.lacks_gap) return time;
  time.duration_ns += steps.typical_gap_ns;
  if (&step == &steps.all.front()) time.start_ns -= steps.typical_gap_ns;
  return time;
}

// From the last step's end to that of the work launched after it, if that is 2% of all GPU time.
int64_t EpilogueNs(const model::Trace& trace, const analysis::Steps& steps) {
  int64_t steps_end_ns = 0;
  for (const analysis::Step& step : steps.all)
    steps_end_ns = std::max(steps_end_ns, step.time.end_ns());
  int64_t total_ns = 0, later_ns = 0, end_ns = steps_end_ns;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const format::Operation& operation = trace.records.operations[row];
    base::Accumulate(total_ns, operation.duration_ns);
    if (operation.start_ns < steps_end_ns || trace.operation_call[row] == kNoRow ||
        !model::RunsKernels(trace.ShapeOf(operation))) {
      continue;
    }
    base::Accumulate(later_ns, operation.duration_ns);
    end_ns = std::max(end_ns, operation.end_ns());
  }
  return later_ns > total_ns / 50 ? end_ns - steps_end_ns : 0;
}

}  // namespace

Units StepsAsUnits(const model::Trace& trace, const analysis::Steps& steps) {
  Units units;
  UnitSeries& series = units.series;
  std::vector<uint32_t> of_step;
  for (const analysis::Step& step : steps.all) {
    const bool is_unit = step.whole && !step.warm_up;
    of_step.push_back(is_unit ? static_cast<uint32_t>(units.times.size()) : kNoRow);
    if (step.warm_up) series.warm_up_ns += static_cast<double>(step.time.duration_ns);
    series.warm_up_steps += step.warm_up ? 1 : 0;
    if (!is_unit) continue;
    if (step.scope != kNoRow)
      AddArguments(trace.records, trace.records.scopes[step.scope], units.times.size(), series);
    units.times.push_back(TimeWithGap(steps, step));
    series.phase.push_back(step.phase);
  }
  if (units.times.empty() || trace.records.operations.empty()) return {};
  for (auto& [name, values] : series.arguments) values.resize(units.times.size());
  model::IntervalSet outside;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const uint32_t step = steps.OfOperation(trace, row);
    units.of_operation.push_back(step == kNoRow ? kNoRow : of_step[step]);
    const uint32_t call = trace.operation_call[row];
    const format::Operation& operation = trace.records.operations[row];
    if (step == kNoRow && call != kNoRow && model::RunsKernels(trace.ShapeOf(operation)) &&
        steps.IsSteady(trace.records.calls[call].start_ns)) {
      outside.Add(operation);
    }
  }
  // Steps that lost work at a known time are not whole, and so are no units.
  series.may_lack_work = analysis::LostGpuWorkAtUnknownTime(trace);
  series.origin = steps.origin;
  series.phases = steps.phases;
  series.steps = steps.all.size();
  series.outside_ns = static_cast<double>(outside.total_ns());
  series.prologue_ns = static_cast<double>(steps.prologue.duration_ns);
  series.epilogue_ns = static_cast<double>(EpilogueNs(trace, steps));
  series.waiting_ns = static_cast<double>(steps.waiting.total_ns());
  MeasureUnits(trace, /*counts_graphs=*/false, units);
  return units;
}

Units WholeRunAsUnit(const model::Trace& trace) {
  const std::vector<format::Operation>& operations = trace.records.operations;
  if (operations.empty()) return {};
  int64_t end_ns = 0;
  for (const format::Operation& operation : operations)
    end_ns = std::max(end_ns, operation.end_ns());
  Units units;
  units.times = {{operations[0].start_ns, end_ns - operations[0].start_ns}};
  units.of_operation.resize(operations.size());
  units.series.steps = 1;
  units.series.may_lack_work = analysis::LostCudaRecords(trace);
  MeasureUnits(trace, /*counts_graphs=*/true, units);
  return units;
}

}  // namespace gpuscope::diff
