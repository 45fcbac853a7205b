#include "tools/diff/profile.h"

#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/names.h"
#include "tools/analysis/idle/gaps.h"
#include "tools/diff/interval.h"

namespace gpuscope::diff {
namespace {

using analysis::IdleGap;
using model::kNoRow;

// Maps each path to the innermost enclosing path, itself included, that is not a framework's
// operator. Compiling or replaying the same work removes its operators, so paths with operators
// would not match between the sides.
std::vector<uint32_t> UserPaths(const model::Trace& trace) {
  const format::Records& records = trace.records;
  std::vector<bool> is_operator(records.paths.size());
  for (size_t row = 0; row < records.scopes.size(); ++row) {
    is_operator[trace.scope_path[row]] =
        records.sites[records.scopes[row].site].role == pb::SITE_OPERATOR;
  }
  std::vector<uint32_t> paths(records.paths.size());
  for (uint32_t path = 1; path < paths.size(); ++path) {
    paths[path] = is_operator[path] ? paths[records.paths[path].parent] : path;
  }
  return paths;
}

// A time in which the same number of units is running throughout.
struct Stretch : format::Interval {
  ByAveraging<double> units;  // of those that are kept
};

// Steps of different threads can overlap. Their common time is then split once, and weighted.
std::vector<Stretch> StretchesOf(const Units& units, const std::vector<uint32_t>& chosen,
                                 const ByAveraging<std::vector<bool>>& kept) {
  std::vector<std::tuple<int64_t, double, uint32_t>> edges;  // time, change and unit
  for (const uint32_t unit : chosen) {
    edges.emplace_back(units.times[unit].start_ns, 1, unit);
    edges.emplace_back(units.times[unit].end_ns(), -1, unit);
  }
  absl::c_sort(edges);
  std::vector<Stretch> stretches;
  Stretch next{};
  for (const auto& [time_ns, change, unit] : edges) {
    next.duration_ns = time_ns - next.start_ns;
    if (next.duration_ns > 0 && next.units != ByAveraging<double>{}) stretches.push_back(next);
    next.start_ns = time_ns;
    for (size_t i = 0; i < kept.size(); ++i) next.units[i] += kept[i][unit] ? change : 0;
  }
  return stretches;
}

class ProfileBuilder {
 public:
  ProfileBuilder(const analysis::AnalysisContext& context, format::StringTable& strings)
      : context_(context),
        trace_(context.trace),
        strings_(strings),
        user_paths_(UserPaths(trace_)),
        path_names_(user_paths_.size(), format::kNoId),
        splitter_(trace_, context.call_role, context.idle.call_blocks) {
    analysis::ForEachIdleGap(trace_, [&](const IdleGap& gap) { gaps_[gap.device].push_back(gap); });
  }

  Profile Build(Units units) {
    Profile profile;
    if (units.times.empty()) return profile;
    profile.series = std::move(units.series);
    profile.series.trimmed_mean =
        EstimateTrimmedMean(profile.series.times_ns, units.times.size() / 10, kept_[0]);
    kept_[1].assign(units.times.size(), true);
    parts_ = {{PartKind::kOverlap}};
    idle_parts_.assign(user_paths_.size() * analysis::kIdleCauses, 0);
    const std::vector<uint32_t> devices = DevicesOfUnits(units);
    AddOperations(units, devices);
    absl::btree_map<uint32_t, std::vector<uint32_t>> by_device;
    for (uint32_t unit = 0; unit < devices.size(); ++unit) by_device[devices[unit]].push_back(unit);
    for (const auto& [device, chosen] : by_device) {
      for (const Stretch& stretch : StretchesOf(units, chosen, kept_)) AddIdleTime(device, stretch);
    }
    for (size_t i = 0; i < kept_.size(); ++i) {
      const auto count = static_cast<double>(absl::c_count(kept_[i], true));
      for (Part& part : parts_)
        part.amounts[i] = {part.amounts[i].ns / count, part.amounts[i].count / count};
    }
    profile.parts = std::move(parts_);
    profile.parts.shrink_to_fit();
    return profile;
  }

 private:
  // The overlap is the busy time, less the durations of the units' own operations.
  static constexpr size_t kOverlapPart = 0;

  std::vector<uint32_t> DevicesOfUnits(const Units& units) const {
    std::vector<uint32_t> devices(units.times.size(), format::kNoId);
    std::vector<int64_t> end_ns(units.times.size());
    for (size_t row = 0; row < units.of_operation.size(); ++row) {
      const format::Operation& operation = trace_.records.operations[row];
      if (const uint32_t unit = units.of_operation[row];
          unit != kNoRow && operation.end_ns() >= end_ns[unit]) {
        end_ns[unit] = operation.end_ns();
        devices[unit] = trace_.ShapeOf(operation).device;
      }
    }
    return devices;
  }

  uint32_t NameOfPath(uint32_t path) {
    uint32_t& name = path_names_[path];
    if (name == format::kNoId) name = strings_.Intern(model::PathName(trace_.records, path));
    return name;
  }

  static void AddTo(Part& part, int64_t ns, double count, const ByAveraging<double>& weights) {
    for (size_t i = 0; i < weights.size(); ++i) {
      part.amounts[i].ns += weights[i] * static_cast<double>(ns);
      part.amounts[i].count += weights[i] * count;
    }
  }

  void AddOperations(const Units& units, const std::vector<uint32_t>& devices) {
    absl::flat_hash_map<uint32_t, uint32_t>
        first_shapes;  // by kernel name, to format each name once
    absl::btree_map<std::pair<uint32_t, uint32_t>, Part> operations;  // by shape and path
    for (size_t row = 0; row < units.of_operation.size(); ++row) {
      const format::Operation& operation = trace_.records.operations[row];
      const format::Shape& shape = trace_.ShapeOf(operation);
      const uint32_t unit = units.of_operation[row];
      if (unit == kNoRow || shape.device != devices[unit]) continue;
      const uint32_t id = shape.kind == pb::OPERATION_KERNEL
                              ? first_shapes.try_emplace(shape.name, operation.shape).first->second
                              : operation.shape;
      const ByAveraging<double> weights{kept_[0][unit] ? 1.0 : 0.0, kept_[1][unit] ? 1.0 : 0.0};
      AddTo(operations[{id, user_paths_[trace_.operation_path[row]]}], operation.duration_ns, 1,
            weights);
      AddTo(parts_[kOverlapPart], -operation.duration_ns, 0, weights);
    }
    uint32_t shape = format::kNoId, name = 0;
    for (const auto& [key, part] : operations) {
      if (std::exchange(shape, key.first) != key.first) {
        name = strings_.Intern(model::OperationName(trace_.records, trace_.records.shapes[shape]));
      }
      parts_.push_back({PartKind::kOperation, name, NameOfPath(key.second), part.amounts});
    }
  }

  Part& IdlePart(analysis::IdleCause cause, uint32_t path) {
    uint32_t& position = idle_parts_[path * analysis::kIdleCauses + static_cast<size_t>(cause)];
    if (position == 0) {
      position = static_cast<uint32_t>(parts_.size());
      parts_.push_back(
          {PartKind::kIdle, strings_.Intern(analysis::IdleCauseName(cause)), NameOfPath(path)});
    }
    return parts_[position];
  }

  void AddIdleTime(uint32_t device, const Stretch& stretch) {
    const int64_t busy_ns = context_.BusyTime(device).Within(stretch);
    AddTo(parts_[kOverlapPart], busy_ns, 0, stretch.units);
    int64_t unattributed_ns = stretch.duration_ns - busy_ns;
    const std::vector<IdleGap>& gaps = gaps_[device];
    for (auto gap = absl::c_partition_point(
             gaps, [&](const IdleGap& row) { return row.end_ns() <= stretch.start_ns; });
         gap != gaps.end() && gap->start_ns < stretch.end_ns(); ++gap) {
      splitter_.Split(*gap, stretch, [&](const analysis::IdlePiece& piece) {
        AddTo(IdlePart(piece.cause, user_paths_[trace_.PathOfScope(piece.scope)]),
              piece.duration_ns, 0, stretch.units);
        unattributed_ns -= piece.duration_ns;
      });
    }
    // No gap covers the time before the device's first operation or after its last.
    AddTo(IdlePart(analysis::IdleCause::kHostCode, 0), unattributed_ns, 0, stretch.units);
  }

  const analysis::AnalysisContext& context_;
  const model::Trace& trace_;
  format::StringTable& strings_;
  const std::vector<uint32_t> user_paths_;
  std::vector<uint32_t> path_names_;  // by path: an id in `strings_`, or kNoId
  analysis::GapSplitter splitter_;
  absl::flat_hash_map<uint32_t, std::vector<IdleGap>> gaps_;  // by device

  // Of the profile that is being built.
  ByAveraging<std::vector<bool>> kept_;  // by unit
  std::vector<Part> parts_;
  std::vector<uint32_t> idle_parts_;  // by path, then cause: a position in `parts_`, or 0
};

}  // namespace

std::array<Profile, kBasisCount> MakeProfiles(const analysis::AnalysisContext& context,
                                              format::StringTable& strings) {
  ProfileBuilder builder(context, strings);
  const model::Trace& trace = context.trace;
  const analysis::Steps& steps = context.steps;
  Profile whole_run = builder.Build(WholeRunAsUnit(trace));
  Profile own = builder.Build(StepsAsUnits(trace, steps));
  if (!steps.origin.IsMarked()) return {Profile(), std::move(own), std::move(whole_run)};
  // The other side may mark no steps, or other ones. With --step, both have the same.
  Profile unmarked = steps.origin.requested
                         ? Profile()
                         : builder.Build(StepsAsUnits(trace, analysis::FindUnmarkedSteps(trace)));
  return {std::move(own), std::move(unmarked), std::move(whole_run)};
}

std::vector<std::vector<Part>> PartsOfSubsets(const analysis::AnalysisContext& context,
                                              const Units& units,
                                              const std::vector<std::vector<uint32_t>>& subsets,
                                              format::StringTable& strings) {
  ProfileBuilder builder(context, strings);
  std::vector<std::vector<Part>> parts;
  for (const std::vector<uint32_t>& members : subsets) {
    Units subset;
    std::vector<uint32_t> positions(units.times.size(), kNoRow);
    for (const uint32_t unit : members) {
      positions[unit] = static_cast<uint32_t>(subset.times.size());
      subset.times.push_back(units.times[unit]);
      subset.series.times_ns.push_back(units.series.times_ns[unit]);
    }
    subset.of_operation.reserve(units.of_operation.size());
    for (const uint32_t unit : units.of_operation)
      subset.of_operation.push_back(unit == kNoRow ? kNoRow : positions[unit]);
    parts.push_back(builder.Build(std::move(subset)).parts);
  }
  return parts;
}

}  // namespace gpuscope::diff
