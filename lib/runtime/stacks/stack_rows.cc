#include "runtime/stacks/stack_rows.h"

#include <cstring>

#include "runtime/stacks/modules.h"

namespace gpuscope::runtime {

uint32_t StackRows::StackOf(const EventView& event) {
  if (event.extra == 0) return Add(event.file);
  const auto [stack, added] = stacks_.try_emplace(static_cast<uint32_t>(event.extra));
  if (added) stack->second = Add(registry_.Find(stack->first).name);
  return stack->second;
}

uint32_t StackRows::Add(absl::string_view frames) {
  uint32_t caller = 0;
  for (size_t i = frames.size() / sizeof(Frame); i-- > 0;) {
    Frame frame{};
    std::memcpy(&frame, frames.data() + i * sizeof frame, sizeof frame);
    format::Stack row = ModuleRow(frame.module);
    row.offset = frame.offset;
    row.caller = caller;
    caller = records_.stacks.Intern(row);
  }
  return caller;
}

format::Stack StackRows::ModuleRow(uint32_t module) {
  const auto [row, added] = modules_.try_emplace(module);
  if (added) {
    const NameRegistry::Entry entry = registry_.Find(module);
    row->second.module = records_.strings.Intern(ModulePath(entry));
    row->second.build_id = records_.strings.Intern(ModuleBuildId(entry));
  }
  return row->second;
}

}  // namespace gpuscope::runtime
