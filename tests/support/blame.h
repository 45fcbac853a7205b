// What a trace's stacks blame, for comparing with what a test expects.
#pragma once

#include <map>
#include <string>

#include "core/model/names.h"
#include "core/model/stacks.h"
#include "core/model/trace.h"

namespace gpuscope::testing {

// Empty if the stack blames nothing.
inline model::SourceLine BlameOf(const model::Trace& trace, uint32_t stack) {
  const std::vector<model::SourceLine> lines = model::BlamedLines(trace.records, stack);
  return lines.empty() ? model::SourceLine() : lines.front();
}

// The stack of the last call in each scope that has one, by the scope's path.
inline std::map<std::string, uint32_t> StacksByScope(const model::Trace& trace) {
  std::map<std::string, uint32_t> stacks;
  for (size_t call = 0; call < trace.call_stack.size(); ++call) {
    if (trace.call_stack[call] == 0) continue;
    stacks[model::PathName(trace.records, trace.PathOfScope(trace.call_scope[call]))] =
        trace.call_stack[call];
  }
  return stacks;
}

}  // namespace gpuscope::testing
