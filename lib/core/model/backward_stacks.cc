#include "core/model/backward_stacks.h"

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "core/model/stacks.h"

namespace gpuscope::model {
namespace {

// 0 unless there is exactly one.
uint32_t OnlyStackOfBackward(const format::Records& records) {
  uint32_t found = 0;
  for (const format::StackSample& sample : records.stack_samples) {
    const format::Stack& frame = records.stacks[sample.stack];
    if (records.strings[frame.function] != "_engine_run_backward" ||
        !absl::StrContains(records.strings[frame.file], "torch/autograd/")) {
      continue;
    }
    if (found != 0 && records.stacks[found].caller != frame.caller) return 0;
    found = sample.stack;
  }
  return found;
}

uint32_t WithCaller(format::Records& records, uint32_t stack, uint32_t caller) {
  std::vector<format::Stack> frames;
  for (; stack != 0 && frames.size() < kMaxWalkedFrames; stack = frames.back().caller)
    frames.push_back(records.stacks[stack]);
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    frame->caller = caller;
    caller = records.stacks.Intern(*frame);
  }
  return caller;
}

}  // namespace

void AddCallersOfBackward(Trace& trace) {
  format::Records& records = trace.records;
  const uint32_t backward = trace.autograd_threads.empty() ? 0 : OnlyStackOfBackward(records);
  if (backward == 0) return;
  absl::flat_hash_map<uint32_t, uint32_t> joined;
  for (size_t call = 0; call < records.calls.size(); ++call) {
    uint32_t& stack = trace.call_stack[call];
    if (stack == 0 || !trace.IsAutogradThread(records.calls[call].thread)) continue;
    const auto [known, is_new] = joined.try_emplace(stack, stack);
    if (is_new && InnermostPythonFrame(records, stack) == 0)
      known->second = WithCaller(records, stack, backward);
    stack = known->second;
  }
}

}  // namespace gpuscope::model
