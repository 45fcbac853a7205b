#include "tools/analysis/stalls/sampled_gaps.h"

#include <array>

namespace gpuscope::analysis {

SampledGaps::SampledGaps(StallSearch& search) {
  constexpr double kClearShare = 0.8;
  const format::Records& records = search.trace.records;
  const replay::Graph& graph = search.graph;
  if (records.stack_samples.empty()) return;
  std::vector<StackSampleTally> pools;
  absl::flat_hash_map<std::array<uint32_t, 7>, size_t> positions;
  for (const replay::Thread& thread : graph.threads) {
    uint32_t line = 0, kernel = 0;  // of the latest calls that have them
    for (uint32_t index = thread.begin; index < thread.end; ++index) {
      const replay::Task& task = graph.tasks[index];
      if (task.call != model::kNoRow) {
        const replay::Call& call = graph.calls[task.call];
        if (call.stack != 0) line = search.sites.LineOf(call.stack);
        // A call with a line marks the point by itself.
        kernel = call.stack != 0 ? 0 : kernel;
        if (call.operations > 0) {
          const uint32_t row = graph.tasks[call.first_operation].operation;
          kernel = search.trace.ShapeOf(records.operations[row]).name;
        }
      }
      if (task.kind != replay::TaskKind::kHostCode || !search.IsOpen(index)) continue;
      StackSampleTally own(records);
      own.Add(task.thread, task);
      const SampledPlace place = own.Dominant(kClearShare).value_or(SampledPlace());
      const format::Stack& frame = records.stacks[place.line.frame];
      const auto [position, is_new] =
          positions.try_emplace({search.sites.FamilyOf(task.scope), line, kernel, frame.caller,
                                 frame.function, frame.file, place.waits_for_gil ? 1U : 0U},
                                pools.size());
      if (is_new) pools.emplace_back(records);
      pools[position->second].Add(task.thread, task);
      pool_of_task_[index] = position->second;
    }
  }
  places_.reserve(pools.size());
  for (const StackSampleTally& pool : pools) places_.push_back(pool.Dominant());
}

const SampledPlace* SampledGaps::PlaceOf(uint32_t task) const {
  const auto pool = pool_of_task_.find(task);
  if (pool == pool_of_task_.end()) return nullptr;
  const std::optional<SampledPlace>& place = places_[pool->second];
  return place ? &*place : nullptr;
}

}  // namespace gpuscope::analysis
