#include "tools/analysis/stack_samples.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/base/tally.h"
#include "core/model/frame_owners.h"
#include "core/model/stacks.h"

namespace gpuscope::analysis {
namespace {

using SampleCounts = absl::btree_map<uint32_t, uint32_t>;

struct SampledStackFrames {
  uint32_t stack;
  uint32_t count;
  std::vector<uint32_t> program;  // its frames of the program, innermost first
};

std::vector<SampledStackFrames> ListSampledFrames(const format::Records& records,
                                                  const SampleCounts& by_stack) {
  std::vector<SampledStackFrames> stacks;
  for (const auto& [stack, count] : by_stack) {
    std::vector<uint32_t> program;
    int depth = 0;
    for (uint32_t id = stack; id != 0 && depth++ < model::kMaxWalkedFrames;
         id = records.stacks[id].caller) {
      if (model::OwnerOf(records, records.stacks[id]) == model::FrameOwner::kProgram)
        program.push_back(id);
    }
    stacks.push_back({stack, count, std::move(program)});
  }
  return stacks;
}

// A frame of 0 if no function holds `min_samples`.
SampledPlace::Line DominantLine(const format::Records& records,
                                const std::vector<SampledStackFrames>& stacks, double min_samples) {
  // A frame's id is above its caller's, so inner calls come later.
  absl::btree_map<std::tuple<uint32_t, uint32_t, uint32_t>, SampleCounts> by_call;
  for (const SampledStackFrames& stack : stacks) {
    for (const uint32_t id : stack.program) {
      const format::Stack& frame = records.stacks[id];
      by_call[{frame.caller, frame.function, frame.file}][id] += stack.count;
    }
  }
  for (auto call = by_call.rbegin(); call != by_call.rend(); ++call) {
    SampleCounts& lines = call->second;
    uint32_t samples = 0;
    for (const auto& [id, count] : lines) samples += count;
    if (samples < min_samples) continue;
    const uint32_t frame = base::KeyOfLargest(lines);
    return {frame, lines[frame]};
  }
  return {};
}

// Fills in the rest of a place whose line is known.
void DescribeSamples(const std::vector<SampledStackFrames>& stacks, SampledPlace& place) {
  constexpr size_t kMaxOtherLines = 2;
  const auto has_line = [&](const SampledStackFrames& stack) {
    return absl::c_linear_search(stack.program, place.line.frame);
  };
  const std::vector<uint32_t>& path = absl::c_find_if(stacks, has_line)->program;
  SampleCounts below, elsewhere;
  for (const SampledStackFrames& stack : stacks) {
    if (has_line(stack)) {
      below[stack.program[0] == place.line.frame ? stack.stack : place.line.frame] += stack.count;
      continue;
    }
    // Where it parts from the path to the line.
    const auto parting =
        std::mismatch(stack.program.rbegin(), stack.program.rend(), path.rbegin(), path.rend())
            .first;
    if (parting != stack.program.rend()) elsewhere[*parting] += stack.count;
  }
  place.stack = base::KeyOfLargest(below);
  while (!elsewhere.empty() && place.other_lines.size() < kMaxOtherLines) {
    const uint32_t frame = base::KeyOfLargest(elsewhere);
    if (elsewhere[frame] < 0.15 * place.samples) break;
    place.other_lines.push_back({frame, elsewhere[frame]});
    elsewhere.erase(frame);
  }
}

}  // namespace

void StackSampleTally::Add(uint32_t thread, const format::Interval& time) {
  const std::vector<format::StackSample>& rows = records_->stack_samples;
  auto row = absl::c_partition_point(rows, [&](const format::StackSample& sample) {
    return std::tie(sample.thread, sample.time_ns) < std::tie(thread, time.start_ns);
  });
  for (; row != rows.end() && row->thread == thread && row->time_ns < time.end_ns(); ++row) {
    ++by_stack_[row->stack];
    ++samples_;
    if (row->waits_for_gil != 0) ++samples_waiting_for_gil_;
  }
}

std::optional<SampledPlace> StackSampleTally::Dominant(double share) const {
  constexpr uint32_t kMinSamples = 3;
  if (samples_ < kMinSamples) return std::nullopt;
  const std::vector<SampledStackFrames> stacks = ListSampledFrames(*records_, by_stack_);
  SampledPlace place;
  place.samples = samples_;
  place.waits_for_gil = samples_waiting_for_gil_ >= share * samples_;
  place.line = DominantLine(*records_, stacks, share * samples_);
  if (place.line.frame == 0) return std::nullopt;
  DescribeSamples(stacks, place);
  return place;
}

uint32_t SampledStack(const format::Records& records, uint32_t thread,
                      const format::Interval& time) {
  StackSampleTally tally(records);
  tally.Add(thread, time);
  const std::optional<SampledPlace> place = tally.Dominant();
  return place && !place->waits_for_gil ? place->stack : 0;
}

bool IsInDataLoader(const format::Records& records, uint32_t stack) {
  return model::FirstFrame(records, stack, 0, [&](const format::Stack& frame) {
           return absl::StrContains(records.strings[frame.file], "torch/utils/data/");
         }) != 0;
}

}  // namespace gpuscope::analysis
