#include "tools/analysis/scope_tree.h"

#include <algorithm>

#include "core/base/tally.h"
#include "core/model/attribution.h"
#include "core/model/scope_work.h"

namespace gpuscope::analysis {

class ScopeTreeBuilder::TraceAdder {
 public:
  TraceAdder(ScopeTreeBuilder& tree, const model::Trace& trace)
      : tree_(tree), trace_(trace), records_(trace.records), node_of_path_(records_.paths.size()) {}

  void AddAll() {
    model::ScopeWork work =
        model::MeasureScopeWork(trace_, [&](size_t row) { return !HasPathButNoLaunch(row); });
    AccountForWork(trace_, work, tree_.attribution_);
    for (size_t row = records_.scopes.size(); row-- > 0;) {
      const format::Scope& scope = records_.scopes[row];
      if (!model::IsRun(scope)) continue;
      const uint32_t path = trace_.scope_path[row];
      const uint32_t node =
          scope.kind == pb::SCOPE_RANGE
              ? tree_.Child(0, records_.strings[records_.paths[path].name], /*is_range=*/true)
              : NodeOf(path);
      AddRun(node, scope, work.by_scope[row]);
    }
    for (const model::Replay& replay : work.replays) {
      const uint32_t id = NodeOf(replay.path);
      Node& node = tree_.nodes_[id];
      node.first_ns = std::min(node.first_ns, replay.first_ns);
      ++node.total.replays;
      AddWork(node, replay.work);
    }
    for (size_t row = 0; row < records_.operations.size(); ++row) {
      if (HasPathButNoLaunch(row))
        AddToTotals(records_.operations[row], trace_.operation_path[row]);
    }
  }

 private:
  // --from can cut off an operation's launch call. The operation keeps its scope path, but cannot
  // be assigned to any one run or replay, so it counts towards the totals and not the percentiles.
  bool HasPathButNoLaunch(size_t operation) const {
    return trace_.operation_call[operation] == model::kNoRow &&
           trace_.ShapeOf(records_.operations[operation]).capture_path == 0;
  }

  void AddToTotals(const format::Operation& operation, uint32_t path) {
    for (uint32_t id = NodeOf(path); id != 0; id = tree_.nodes_[id].parent) {
      Node& node = tree_.nodes_[id];
      node.first_ns = std::min(node.first_ns, operation.start_ns);
      base::Accumulate(node.total.gpu_ns, operation.duration_ns);
      if (trace_.ShapeOf(operation).kind == pb::OPERATION_KERNEL) ++node.total.kernels;
    }
  }

  uint32_t NodeOf(uint32_t path) {
    if (path == 0 || node_of_path_[path] != 0) return node_of_path_[path];
    uint32_t node = 0;
    for (const uint32_t prefix : model::PathChain(records_, path)) {
      if (node_of_path_[prefix] == 0) {
        node_of_path_[prefix] =
            tree_.Child(node, records_.strings[records_.paths[prefix].name], false);
      }
      node = node_of_path_[prefix];
    }
    return node;
  }

  void AddRun(uint32_t id, const format::Scope& scope, const model::GpuWork& work) {
    Node& node = tree_.nodes_[id];
    node.first_ns = std::min(node.first_ns, scope.start_ns);
    ++node.total.count;
    node.total.is_operator = records_.sites[scope.site].role == pb::SITE_OPERATOR;
    if (scope.state == pb::SCOPE_OPEN) ++node.total.open;
    base::Accumulate(node.total.host_ns, scope.duration_ns);
    if (trace_.IsWhole(scope)) node.host_samples_ns.push_back(scope.duration_ns);
    AddWork(node, work);
  }

  static void AddWork(Node& node, const model::GpuWork& work) {
    base::Accumulate(node.total.gpu_ns, work.ns);
    node.total.kernels += work.kernels;
    if (work.operations > 0) node.gpu_samples_ns.push_back(work.ns);
  }

  ScopeTreeBuilder& tree_;
  const model::Trace& trace_;
  const format::Records& records_;
  std::vector<uint32_t> node_of_path_;
};

uint32_t ScopeTreeBuilder::Child(uint32_t parent, absl::string_view name, bool is_range) {
  const auto next = static_cast<uint32_t>(nodes_.size());
  const uint32_t child =
      nodes_[parent].children.try_emplace({is_range, std::string(name)}, next).first->second;
  if (child == next) {
    Node& node = nodes_.emplace_back();
    node.parent = parent;
    node.total.name = std::string(name);
    node.total.is_range = is_range;
  }
  return child;
}

void ScopeTreeBuilder::Add(const model::Trace& trace) { TraceAdder(*this, trace).AddAll(); }

std::vector<ScopeTotal> ScopeTreeBuilder::Finish() {
  std::vector<ScopeTotal> rows;
  for (std::vector<uint32_t> pending{0}; !pending.empty();) {
    const uint32_t id = pending.back();
    pending.pop_back();
    Node& node = nodes_[id];
    const auto first_child = static_cast<std::ptrdiff_t>(pending.size());
    for (const auto& [key, child] : node.children) pending.push_back(child);
    std::stable_sort(pending.begin() + first_child, pending.end(), [&](uint32_t a, uint32_t b) {
      return nodes_[a].first_ns > nodes_[b].first_ns;
    });
    if (id == 0) continue;
    ScopeTotal& total = node.total;
    const ScopeTotal& parent = nodes_[node.parent].total;
    total.path = node.parent == 0 ? total.name : parent.path + "/" + total.name;
    total.depth = node.parent == 0 ? 0 : parent.depth + 1;
    total.host_p50_ns = base::Percentile(node.host_samples_ns, 50);
    total.host_p99_ns = base::Percentile(node.host_samples_ns, 99);
    total.gpu_p50_ns = base::Percentile(node.gpu_samples_ns, 50);
    total.gpu_p99_ns = base::Percentile(node.gpu_samples_ns, 99);
    rows.push_back(total);
  }
  return rows;
}

}  // namespace gpuscope::analysis
