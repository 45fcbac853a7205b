#include "tools/analysis/serving/step_work.h"

#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "core/base/tally.h"
#include "core/model/work_key.h"

namespace gpuscope::analysis {

StepWork::StepWork(const AnalysisContext& context)
    : context_(context), first_(context.steps.all.size() + 2) {
  const model::Trace& trace = context.trace;
  const auto for_each = [&](auto visit) {
    for (uint32_t row = 0; row < trace.records.operations.size(); ++row) {
      if (const uint32_t step = context.steps.OfOperation(trace, row); step != model::kNoRow)
        visit(row, step);
    }
  };
  for_each([&](uint32_t, uint32_t step) { ++first_[step + 2]; });
  std::partial_sum(first_.begin(), first_.end(), first_.begin());
  rows_.resize(first_.back());
  for_each([&](uint32_t row, uint32_t step) { rows_[first_[step + 1]++] = row; });
}

uint32_t StepWork::ThreadOf(uint32_t step) const {
  const model::Trace& trace = context_.trace;
  const uint32_t call = Of(step).empty() ? model::kNoRow : trace.operation_call[Of(step).back()];
  const uint32_t own = context_.steps.all[step].thread;
  const bool is_own = own != 0 && !context_.steps.origin.on_other_thread;
  return is_own || call == model::kNoRow ? own : trace.CallerOf(call);
}

uint32_t StepWork::DeviceOf(uint32_t step) const {
  const model::Trace& trace = context_.trace;
  uint32_t device = format::kNoId;
  for (const uint32_t row : Of(step)) {
    const uint32_t own = trace.ShapeOf(trace.records.operations[row]).device;
    if (device != format::kNoId && own != device) return format::kNoId;
    device = own;
  }
  return device;
}

void StepWork::FindUsualTimes() {
  const format::Records& records = context_.trace.records;
  const std::vector<uint64_t> keys = model::WorkKeysOfShapes(records);
  const auto key_of = [&](const format::Operation& operation) {
    return model::WorkKey(records, keys, operation);
  };
  absl::flat_hash_map<uint64_t, std::vector<int64_t>> times_ns;
  for (const format::Operation& operation : records.operations)
    times_ns[key_of(operation)].push_back(operation.duration_ns);
  for (auto& [key, alike_ns] : times_ns) alike_ns = {base::Percentile(alike_ns, 50).value_or(0)};
  usual_ns_.reserve(records.operations.size());
  for (const format::Operation& operation : records.operations)
    usual_ns_.push_back(times_ns[key_of(operation)][0]);
}

int64_t StepWork::UsualNs(uint32_t operation) {
  if (usual_ns_.empty()) FindUsualTimes();
  return usual_ns_[operation];
}

double StepWork::UsualNsOfStep(uint32_t step) {
  double ns = 0;
  for (const uint32_t row : Of(step)) ns += static_cast<double>(UsualNs(row));
  return ns;
}

}  // namespace gpuscope::analysis
