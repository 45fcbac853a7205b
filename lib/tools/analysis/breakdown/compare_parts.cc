#include "tools/analysis/breakdown/compare_parts.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/stack_samples.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// By call: the size of the largest block that it allocated or freed.
std::vector<uint64_t> BytesOfCalls(const model::Trace& trace) {
  std::vector<uint64_t> bytes(trace.records.calls.size());
  for (size_t row = 0; row < trace.memory_call.size(); ++row) {
    if (const uint32_t call = trace.memory_call[row]; call != kNoRow) {
      bytes[call] = std::max(bytes[call], trace.records.memory[row].bytes);
    }
  }
  return bytes;
}

}  // namespace

PartChange DescribePart(const AnalysisContext& context, PartKind kind, const Part& part) {
  const model::Trace& trace = context.trace;
  const format::Records& records = trace.records;
  const std::string operation =
      part.operation == kNoRow
          ? ""
          : model::OperationName(records, trace.ShapeOf(records.operations[part.operation]));
  PartChange change;
  change.kind = kind;
  change.scope =
      model::PathName(records, kind == PartKind::kOperation ? trace.operation_path[part.operation]
                                                            : trace.PathOfScope(part.scope));
  uint32_t stack = part.call == kNoRow ? 0 : trace.call_stack[part.call];
  change.is_garbage_collection =
      kind == PartKind::kHostCode && IsGarbageCollection(trace, part.scope);
  if (kind == PartKind::kHostCode && !change.is_garbage_collection)
    stack = SampledStack(records, part.thread, {part.longest_start_ns, part.longest_ns});
  change.stack = StackOrScopeLine(trace, stack, part.scope);
  if (kind == PartKind::kOperation) change.name = operation;
  if (kind == PartKind::kCall) {
    change.name = std::string(records.strings[records.calls[part.call].name]);
    change.role = context.call_role[part.call];
    change.gpu_ran = operation;
  }
  return change;
}

void CompareParts(const AnalysisContext& context, PartTotals slow, PartTotals typical,
                  SlowRun& run) {
  for (const auto& [key, part] : typical) slow.try_emplace(key);
  const std::vector<uint64_t> bytes = BytesOfCalls(context.trace);
  const auto divisor = static_cast<double>(std::max<size_t>(run.compared, 1));
  std::vector<PartChange>& changes = run.parts;
  for (const auto& [key, part] : slow) {
    const Part& usual = typical[key];
    const Part& example = part.longest_ns < 0 ? usual : part;
    PartChange& change =
        changes.emplace_back(DescribePart(context, std::get<PartKind>(key), example));
    change.ns = replay::RoundNs(part.ns);
    change.count = part.count;
    change.gpu_idle_ns = replay::RoundNs(part.gpu_idle_ns);
    change.typical_ns = replay::RoundNs(usual.ns / divisor);
    change.typical_count = usual.count / divisor;
    if (change.kind == PartKind::kCall) change.bytes = bytes[example.call];
  }
  absl::c_stable_sort(changes, [](const PartChange& a, const PartChange& b) {
    return a.delta_ns() > b.delta_ns();
  });
  for (const PartChange& part : changes) base::Accumulate(run.typical_ns, part.typical_ns);
}

}  // namespace gpuscope::analysis
