#include "tools/diff/profile.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/names.h"

namespace gpuscope::diff {
namespace {

using analysis::IdlePiece;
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

class BreakdownBuilder {
 public:
  BreakdownBuilder(const analysis::AnalysisContext& context, const Units& units)
      : context_(context),
        trace_(context.trace),
        units_(units),
        user_paths_(UserPaths(trace_)),
        unit_device_(units.times.size(), format::kNoId) {
    for (const auto& [device, pieces] : context.idle.pieces) {
      pieces_.insert(pieces_.end(), pieces.begin(), pieces.end());
    }
    std::vector<int64_t> end_ns(units.times.size());
    for (size_t row = 0; row < units.of_operation.size(); ++row) {
      const format::Operation& operation = trace_.records.operations[row];
      const uint32_t device = trace_.ShapeOf(operation).device;
      if (const uint32_t unit = units.of_operation[row];
          unit != kNoRow && operation.end_ns() >= end_ns[unit]) {
        end_ns[unit] = operation.end_ns();
        unit_device_[unit] = device;
      }
    }
  }

  // The mean over the units that are `kept`.
  Parts MeanParts(const std::vector<bool>& kept) {
    operations_.clear();
    idle_ns_.clear();
    overlap_ns_ = 0;
    AddOperations(kept);
    for (uint32_t unit = 0; unit < kept.size(); ++unit) {
      if (kept[unit]) AddIdleTime(unit);
    }
    const auto count = static_cast<double>(absl::c_count(kept, true));
    Parts parts;
    const auto add = [&](PartKind kind, std::string name, uint32_t path, Amount amount) {
      Amount& part = parts[{kind, std::move(name), model::PathName(trace_.records, path)}];
      part.ns += amount.ns / count;
      part.count += amount.count / count;
    };
    for (const auto& [key, amount] : operations_) {
      add(PartKind::kOperation,
          model::OperationName(trace_.records, trace_.records.shapes[key.first]), key.second,
          amount);
    }
    for (const auto& [key, ns] : idle_ns_) {
      add(PartKind::kIdle, std::string(analysis::IdleCauseName(key.first)), key.second, {ns, 0});
    }
    add(PartKind::kOverlap, "", 0, {overlap_ns_, 0});
    return parts;
  }

 private:
  void AddOperations(const std::vector<bool>& kept) {
    // by kernel name, to format each name once
    absl::flat_hash_map<uint32_t, uint32_t> first_shapes;
    for (size_t row = 0; row < units_.of_operation.size(); ++row) {
      const format::Operation& operation = trace_.records.operations[row];
      const format::Shape& shape = trace_.ShapeOf(operation);
      const uint32_t unit = units_.of_operation[row];
      if (unit == kNoRow || !kept[unit] || shape.device != unit_device_[unit]) continue;
      const uint32_t id = shape.kind == pb::OPERATION_KERNEL
                              ? first_shapes.try_emplace(shape.name, operation.shape).first->second
                              : operation.shape;
      Amount& amount = operations_[{id, user_paths_[trace_.operation_path[row]]}];
      amount.ns += static_cast<double>(operation.duration_ns);
      ++amount.count;
      overlap_ns_ -= static_cast<double>(operation.duration_ns);
    }
  }

  void AddIdleTime(uint32_t unit) {
    const format::Interval& time = units_.times[unit];
    const uint32_t device = unit_device_[unit];
    const int64_t busy_ns = context_.BusyTime(device).Within(time);
    overlap_ns_ += static_cast<double>(busy_ns);
    int64_t unattributed_ns = time.duration_ns - busy_ns;
    auto piece = absl::c_partition_point(pieces_, [&](const IdlePiece& p) {
      return std::pair(p.device, p.end_ns()) <= std::pair(device, time.start_ns);
    });
    for (; piece != pieces_.end() && piece->device == device && piece->start_ns < time.end_ns();
         ++piece) {
      const int64_t ns =
          std::min(piece->end_ns(), time.end_ns()) - std::max(piece->start_ns, time.start_ns);
      idle_ns_[{piece->cause, user_paths_[trace_.PathOfScope(piece->scope)]}] +=
          static_cast<double>(ns);
      unattributed_ns -= ns;
    }
    // No idle piece covers the time before the device's first operation or after its last.
    idle_ns_[{analysis::IdleCause::kHostCode, 0}] += static_cast<double>(unattributed_ns);
  }

  const analysis::AnalysisContext& context_;
  const model::Trace& trace_;
  const Units& units_;
  const std::vector<uint32_t> user_paths_;
  std::vector<uint32_t> unit_device_;
  std::vector<IdlePiece> pieces_;  // by device, then time

  std::map<std::pair<uint32_t, uint32_t>, Amount> operations_;          // by shape and path
  std::map<std::pair<analysis::IdleCause, uint32_t>, double> idle_ns_;  // by cause and path
  double overlap_ns_ = 0;  // busy time, less the durations of the units' own operations
};

}  // namespace

std::array<Profile, 2> MakeProfiles(const analysis::AnalysisContext& context, const Units& units) {
  std::array<Profile, 2> profiles;
  if (units.times.empty()) return profiles;
  std::vector<double> times_ns;
  times_ns.reserve(units.times.size());
  for (const format::Interval& time : units.times)
    times_ns.push_back(static_cast<double>(time.duration_ns));
  BreakdownBuilder breakdown(context, units);
  for (const Averaging averaging : {Averaging::kTypical, Averaging::kAll}) {
    Profile& profile = profiles[static_cast<size_t>(averaging)];
    std::vector<bool> kept;
    profile.time = EstimateTrimmedMean(
        times_ns, averaging == Averaging::kTypical ? times_ns.size() / 10 : 0, kept);
    profile.parts = breakdown.MeanParts(kept);
  }
  return profiles;
}

}  // namespace gpuscope::diff
