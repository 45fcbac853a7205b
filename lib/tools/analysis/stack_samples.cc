#include "tools/analysis/stalls/stack_samples.h"

#include <tuple>

#include "absl/algorithm/container.h"
#include "core/base/tally.h"
#include "core/model/frame_owners.h"

namespace gpuscope::analysis {
namespace {

struct SampledFunction {
  uint32_t samples = 0;
  uint64_t callees = 0;  // the frames inside it, summed over the samples
  uint32_t latest_stack = 0;
  absl::btree_map<uint32_t, uint32_t> by_line;
  // By line: a stack whose innermost frame of the program is there.
  absl::btree_map<uint32_t, uint32_t> stacks;
};

}  // namespace

void StackSampleTally::Add(uint32_t thread, const format::Interval& time) {
  const std::vector<format::StackSample>& rows = records_->stack_samples;
  auto row = absl::c_partition_point(rows, [&](const format::StackSample& sample) {
    return std::tie(sample.thread, sample.time_ns) < std::tie(thread, time.start_ns);
  });
  for (; row != rows.end() && row->thread == thread && row->time_ns < time.end_ns(); ++row) {
    ++by_stack_[row->stack];
    ++samples_;
  }
}

std::optional<StackSampleTally::Place> StackSampleTally::Dominant() const {
  constexpr uint32_t kMinSamples = 3;
  constexpr uint32_t kMaxSampledDepth = 256;
  if (samples_ < kMinSamples) return std::nullopt;
  absl::btree_map<std::pair<uint32_t, uint32_t>, SampledFunction> functions;
  for (const auto& [stack, count] : by_stack_) {
    bool is_innermost = true;
    for (uint32_t id = stack, depth = 0; id != 0 && depth < kMaxSampledDepth;
         id = records_->stacks[id].caller, ++depth) {
      const format::Stack& frame = records_->stacks[id];
      if (model::OwnerOf(*records_, frame) != model::FrameOwner::kProgram) continue;
      const uint32_t shown = std::exchange(is_innermost, false) ? stack : id;
      SampledFunction& function = functions[{frame.function, frame.file}];
      if (std::exchange(function.latest_stack, stack) == stack) continue;  // it calls itself
      function.samples += count;
      function.callees += uint64_t{count} * depth;
      function.by_line[frame.line] += count;
      function.stacks[frame.line] = shown;
    }
  }
  auto best = functions.end();
  for (auto it = functions.begin(); it != functions.end(); ++it) {
    const SampledFunction& function = it->second;
    if (function.samples < samples_ - samples_ / 2) continue;
    if (best == functions.end() || std::tie(function.samples, function.callees) <
                                       std::tie(best->second.samples, best->second.callees)) {
      best = it;
    }
  }
  if (best == functions.end()) return std::nullopt;
  const uint32_t line = base::KeyOfLargest(best->second.by_line);
  return Place{best->second.stacks[line], best->first, best->second.by_line[line]};
}

}  // namespace gpuscope::analysis
