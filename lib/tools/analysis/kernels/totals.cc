#include "tools/analysis/kernels/totals.h"

#include "absl/algorithm/container.h"
#include "core/model/names.h"
#include "core/model/page_migration.h"

namespace gpuscope::analysis {
namespace {

std::vector<NamedTotal> SortedByTime(const std::map<std::string, NamedTotal>& table) {
  std::vector<NamedTotal> rows;
  rows.reserve(table.size());
  for (const auto& [name, total] : table) rows.emplace_back(total).name = name;
  absl::c_stable_sort(rows, [](const auto& a, const auto& b) { return a.total_ns > b.total_ns; });
  return rows;
}

}  // namespace

void TotalsBuilder::AddOperations(const model::Trace& trace) {
  const format::Records& records = trace.records;
  // A name is demangled and looked up once, not for each operation.
  std::vector<NamedTotal*> by_name(records.strings.size());
  std::vector<NamedTotal*> by_shape(records.shapes.size());
  for (size_t row = 0; row < records.operations.size(); ++row) {
    const format::Operation& operation = records.operations[row];
    const format::Shape& shape = trace.ShapeOf(operation);
    const bool is_kernel = shape.kind == pb::OPERATION_KERNEL;
    NamedTotal*& total = is_kernel ? by_name[shape.name] : by_shape[operation.shape];
    const bool is_graph = shape.kind == pb::OPERATION_GRAPH;
    if (total == nullptr) {
      Table& table = is_kernel ? kernels_ : is_graph ? whole_graphs_ : copies_;
      total = &table[model::OperationName(records, shape)];
    }
    total->Add(operation.duration_ns);
    base::Accumulate(total->bytes, static_cast<int64_t>(shape.bytes));
    if (is_kernel) {
      ++counts_.kernel;
      base::Accumulate(kernel_sum_ns_, operation.duration_ns);
    } else if (!is_graph) {
      ++(shape.kind == pb::OPERATION_MEMSET ? counts_.memset : counts_.memcpy);
    }
    if (operation.graph != 0) ++counts_.graph_operations;
    if (const uint32_t call = trace.operation_call[row]; call == model::kNoRow) {
      counts_.without_launch += model::IsPageMigration(shape) ? 0 : 1;
    } else if (operation.start_ns < records.calls[call].start_ns) {
      ++counts_.clock_skew;
    }
  }
}

void TotalsBuilder::Add(const model::Trace& trace) {
  AddOperations(trace);
  const format::Records& records = trace.records;
  std::vector<NamedTotal*> by_name(records.strings.size());
  for (const format::Call& call : records.calls) {
    NamedTotal*& total = by_name[call.name];
    if (total == nullptr) total = &calls_[std::string(records.strings[call.name])];
    total->Add(call.duration_ns);
    ++(call.domain == pb::CALL_DRIVER ? counts_.driver : counts_.runtime);
  }
  for (const model::Wait& wait : trace.waits) {
    syncs_[std::string(model::SyncName(wait.sync.kind))].Add(wait.sync.duration_ns);
  }
  for (const format::Overhead& overhead : records.overheads) {
    overheads_[std::string(records.strings[overhead.name])].Add(overhead.duration_ns);
  }
  for (const format::Operation& operation : records.unfinished) {
    unfinished_[model::OperationName(records, trace.ShapeOf(operation))].Add(0);
  }
}

Totals TotalsBuilder::Finish() const {
  return {counts_,
          kernel_sum_ns_,
          SortedByTime(kernels_),
          SortedByTime(calls_),
          SortedByTime(copies_),
          SortedByTime(syncs_),
          SortedByTime(overheads_),
          SortedByTime(unfinished_),
          SortedByTime(whole_graphs_)};
}

}  // namespace gpuscope::analysis
