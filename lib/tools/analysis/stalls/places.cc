#include "tools/analysis/stalls/places.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"

namespace gpuscope::analysis {

using model::kNoRow;

SiteKeys::SiteKeys(const model::Trace& trace)
    : trace_(trace), families_(trace.records.paths.size()) {
  constexpr uint32_t kMinMembers = 4;
  const format::Records& records = trace.records;
  absl::flat_hash_map<std::pair<uint32_t, std::string>, uint32_t> firsts;  // by parent and name
  std::vector<uint32_t> members(families_.size());
  for (uint32_t path = 1; path < families_.size(); ++path) {
    std::string name(records.strings[records.paths[path].name]);
    name.erase(std::remove_if(name.begin(), name.end(), absl::ascii_isdigit), name.end());
    families_[path] =
        firsts.try_emplace({families_[records.paths[path].parent], std::move(name)}, path)
            .first->second;
    ++members[families_[path]];
  }
  for (uint32_t path = 1; path < families_.size(); ++path) {
    if (members[families_[path]] < kMinMembers) families_[path] = path;
  }
}

uint32_t SiteKeys::LineOf(uint32_t stack) {
  if (stack == 0) return 0;
  const auto [known, is_new] = by_stack_.try_emplace(stack, 0);
  if (!is_new) return known->second;
  const std::vector<model::SourceLine> lines = model::BlamedLines(trace_.records, stack);
  if (lines.empty()) return 0;
  const std::string name = lines[0].file + model::DistinctPlaceName(lines[0]);
  return known->second = by_name_.try_emplace(name, by_name_.size() + 1).first->second;
}

SiteKey SiteKeys::Of(uint32_t scope, uint32_t line, uint32_t name) const {
  const uint32_t path = FamilyOf(CallerScope(trace_, scope));
  return {line == 0 ? path : trace_.records.paths[path].name, line, name};
}

void PlaceTally::Add(uint32_t scope, uint32_t stack, double weight) {
  // Even what took no time has a place.
  weight += 1e-3;
  auto& [sum, row] = by_path_[trace_.PathOfScope(scope)];
  sum += weight;
  row = scope;
  if (stack != 0) by_stack_[stack] += weight;
}

void PlaceTally::AddCall(uint32_t position, double weight) {
  const replay::Call& call = pricer_.graph.calls[position];
  Add(CallerScope(trace_, call.scope), call.stack, weight);
  if (call.stack != 0 || call.operations == 0 || trace_.sampled_stacks.empty()) return;
  const uint32_t row = pricer_.graph.tasks[call.first_operation].operation;
  by_kernel_[{trace_.PathOfScope(call.scope),
              trace_.ShapeOf(trace_.records.operations[row]).name}] += weight + 1e-3;
}

void PlaceTally::AddOperation(uint32_t index) {
  const replay::Task& task = pricer_.graph.tasks[index];
  if (task.call != kNoRow) AddCall(task.call, static_cast<double>(task.duration_ns));
}

uint32_t PlaceTally::CommonScope(double share) const {
  auto by_path = by_path_;
  double total = 0;
  for (const auto& [path, entry] : by_path) total += entry.first;
  // A path's id is above its parent's, so the last entry already includes all of its children. If
  // it holds too little, it is folded into its parent.
  while (!by_path.empty()) {
    const auto [sum, row] = by_path.rbegin()->second;
    if (row == kNoRow || sum >= total * share) return row;
    by_path.erase(std::prev(by_path.end()));
    auto& parent = by_path[trace_.PathOfScope(trace_.scope_parent[row])];
    parent = {parent.first + sum, trace_.scope_parent[row]};
  }
  return kNoRow;
}

uint32_t PlaceTally::CommonStack(double share) const {
  auto by_stack = by_stack_;
  double total = 0;
  for (const auto& [stack, weight] : by_stack) total += weight;
  absl::flat_hash_map<uint32_t, std::pair<double, uint32_t>> heaviest_callees;
  // Likewise, a frame's id is above its caller's.
  while (!by_stack.empty()) {
    const auto [stack, weight] = *by_stack.rbegin();
    if (stack == 0) break;
    if (weight >= total * share) {
      // In a package, that line is often in a decorator. Nobody will edit it, so the function that
      // it calls says more.
      const std::vector<model::SourceLine> lines = model::BlamedLines(trace_.records, stack);
      const uint32_t callee = heaviest_callees[stack].second;
      return callee != 0 && !lines.empty() && lines[0].CallsPackage() ? callee : stack;
    }
    by_stack.erase(std::prev(by_stack.end()));
    const uint32_t caller = trace_.records.stacks[stack].caller;
    by_stack[caller] += weight;
    heaviest_callees[caller] = std::max(heaviest_callees[caller], std::pair(weight, stack));
  }
  return 0;
}

// Only a few launches have a stack, so a launch takes that of another launch of the same kernel in
// the same scope.
uint32_t PlaceTally::HeaviestStack() const {
  if (!by_stack_.empty() || by_kernel_.empty()) return base::KeyOfLargest(by_stack_);
  const auto [path, name] = base::KeyOfLargest(by_kernel_);
  absl::flat_hash_map<uint32_t, uint32_t> sampled;  // by call
  for (const auto& [call, stack] : trace_.sampled_stacks) {
    if (trace_.PathOfScope(trace_.call_scope[call]) == path) sampled[call] = stack;
  }
  absl::btree_map<uint32_t, int64_t> by_stack;
  for (size_t row = 0; row < trace_.operation_call.size() && !sampled.empty(); ++row) {
    const format::Operation& operation = trace_.records.operations[row];
    if (trace_.ShapeOf(operation).name != name) continue;
    if (const auto found = sampled.find(trace_.operation_call[row]); found != sampled.end())
      base::Accumulate(by_stack[found->second], operation.duration_ns);
  }
  return base::KeyOfLargest(by_stack);
}

std::vector<model::SourceLine> PlaceTally::Lines() const {
  constexpr size_t kMaxComparedStacks = 256;
  std::vector<model::SourceLine> lines =
      StackOrScopeLine(trace_, HeaviestStack(), CommonScope(0.5));
  if (lines.size() < 2 || by_stack_.size() > kMaxComparedStacks) return lines;
  // By the number of lines in which a stack agrees with these.
  std::vector<double> weights(lines.size() + 1);
  for (const auto& [stack, weight] : by_stack_) {
    const auto same = [](const model::SourceLine& a, const model::SourceLine& b) {
      return a.file == b.file && model::PlaceName(a) == model::PlaceName(b);
    };
    const auto others = model::BlamedLines(trace_.records, stack);
    weights[absl::c_mismatch(lines, others, same).first - lines.begin()] += weight;
  }
  const double total = std::accumulate(weights.begin() + 1, weights.end(), 0.0);
  double parted = 0;
  for (size_t caller = 1; caller < lines.size(); ++caller) {
    parted += weights[caller];
    lines[caller].is_one_of_several = parted > total / 4;
  }
  return lines;
}

void PlaceTally::Locate(Finding& finding) const {
  finding.scope = model::PathName(trace_.records, trace_.PathOfScope(CommonScope(0.75)));
  finding.stack = Lines();
}

}  // namespace gpuscope::analysis
