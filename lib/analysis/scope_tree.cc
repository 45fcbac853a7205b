#include "analysis/scope_tree.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "analysis/tally.h"
#include "model/attribution.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

struct GpuWork {
  void Add(const GpuWork& more) {
    operations += more.operations;
    kernels += more.kernels;
    Accumulate(ns, more.ns);
  }

  uint64_t operations = 0;
  uint64_t kernels = 0;
  int64_t ns = 0;
};

}  // namespace

class ScopeTreeBuilder::TraceAdder {
 public:
  TraceAdder(ScopeTreeBuilder& tree, const model::Trace& trace)
      : tree_(tree),
        trace_(trace),
        records_(trace.records),
        node_of_path_(records_.paths.size()),
        by_scope_(records_.scopes.size()),
        before_call_(records_.calls.size() + 1) {}

  void AddAll() {
    ChargeOperations();
    // Children come after their parents.
    for (size_t row = records_.scopes.size(); row-- > 0;) {
      const format::Scope& scope = records_.scopes[row];
      if (scope.kind == pb::SCOPE_MARK || scope.state == pb::SCOPE_UNCLOSED) continue;
      if (scope.kind == pb::SCOPE_RANGE) {
        const absl::string_view name =
            records_.strings[records_.paths[trace_.scope_path[row]].name];
        AddRun(tree_.Child(0, name, /*is_range=*/true), scope, LaunchedDuring(scope));
        continue;
      }
      if (const uint32_t parent = trace_.scope_parent[row]; parent != kNoRow) {
        by_scope_[parent].Add(by_scope_[row]);
      }
      AddRun(NodeOf(trace_.scope_path[row]), scope, by_scope_[row]);
    }
    for (const auto& [replay, work] : by_replay_) {
      Node& node = tree_.nodes_[replay.second];
      ++node.total.replays;
      AddWork(node, work);
    }
  }

 private:
  uint32_t NodeOf(uint32_t path) {
    if (path == 0 || node_of_path_[path] != 0) return node_of_path_[path];
    uint32_t node = 0;
    for (const uint32_t step : model::PathChain(records_, path)) {
      if (node_of_path_[step] == 0) {
        node_of_path_[step] = tree_.Child(node, records_.strings[records_.paths[step].name], false);
      }
      node = node_of_path_[step];
    }
    return node;
  }

  void ChargeOperations() {
    for (size_t row = 0; row < records_.operations.size(); ++row) {
      const format::Operation& operation = records_.operations[row];
      const GpuWork work{1, trace_.ShapeOf(operation).kind == pb::OPERATION_KERNEL ? 1U : 0U,
                         operation.duration_ns};
      const uint32_t scope = trace_.ScopeOf(row);
      if (scope != kNoRow) by_scope_[scope].Add(work);
      if (trace_.operation_call[row] != kNoRow)
        before_call_[trace_.operation_call[row] + 1].Add(work);
      for (uint32_t path = trace_.operation_path[row]; path != trace_.PathOfScope(scope);
           path = records_.paths[path].parent) {
        const uint32_t node = NodeOf(path);
        by_replay_[{operation.correlation, node}].Add(work);
        tree_.nodes_[node].first_ns = std::min(tree_.nodes_[node].first_ns, operation.start_ns);
      }
    }
    for (size_t call = 1; call < before_call_.size(); ++call)
      before_call_[call].Add(before_call_[call - 1]);
  }

  // What the range's thread launched meanwhile. One that changed threads has no work of its own.
  GpuWork LaunchedDuring(const format::Scope& range) const {
    if (range.end_thread != 0) return {};
    const auto before = [&](int64_t time_ns) {
      const auto call = absl::c_partition_point(records_.calls, [&](const format::Call& c) {
        return std::pair(c.thread, c.start_ns + c.duration_ns / 2) <
               std::pair(range.thread, time_ns);
      });
      return before_call_[call - records_.calls.begin()];
    };
    const GpuWork from = before(range.start_ns);
    const GpuWork to = before(range.end_ns());
    return {to.operations - from.operations, to.kernels - from.kernels, to.ns - from.ns};
  }

  void AddRun(uint32_t id, const format::Scope& scope, const GpuWork& work) {
    Node& node = tree_.nodes_[id];
    node.first_ns = std::min(node.first_ns, scope.start_ns);
    ++node.total.count;
    node.total.is_operator = records_.sites[scope.site].role == pb::SITE_OPERATOR;
    if (scope.state == pb::SCOPE_OPEN) ++node.total.open;
    Accumulate(node.total.host_ns, scope.duration_ns);
    if (trace_.IsWhole(scope)) node.host_samples_ns.push_back(scope.duration_ns);
    AddWork(node, work);
  }

  static void AddWork(Node& node, const GpuWork& work) {
    Accumulate(node.total.gpu_ns, work.ns);
    node.total.kernels += work.kernels;
    if (work.operations > 0) node.gpu_samples_ns.push_back(work.ns);
  }

  ScopeTreeBuilder& tree_;
  const model::Trace& trace_;
  const format::Records& records_;
  std::vector<uint32_t> node_of_path_;
  std::vector<GpuWork> by_scope_;
  std::vector<GpuWork> before_call_;  // launched by all earlier rows
  absl::flat_hash_map<std::pair<uint64_t, uint32_t>, GpuWork>
      by_replay_;  // by correlation and node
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
    total.host_p50_ns = Percentile(node.host_samples_ns, 50);
    total.host_p99_ns = Percentile(node.host_samples_ns, 99);
    total.gpu_p50_ns = Percentile(node.gpu_samples_ns, 50);
    total.gpu_p99_ns = Percentile(node.gpu_samples_ns, 99);
    rows.push_back(total);
  }
  return rows;
}

}  // namespace gpuscope::analysis
