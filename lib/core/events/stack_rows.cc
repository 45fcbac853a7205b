#include "core/events/stack_rows.h"

#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/base/module_identity.h"

namespace gpuscope::events {
namespace {

std::string ModulePath(const Name& module, const HostFacts& host) {
  if (module.name.empty()) return host.program_path;
  if (module.name[0] == '/') return std::string(module.name);
  return absl::StrCat(host.working_folder(), "/", module.name);
}

std::string ModuleBuildId(const Name& module) {
  uint64_t hash = 0;
  if (module.line != kLayoutHash || module.file.size() != sizeof hash) {
    return absl::BytesToHexString(module.file);
  }
  std::memcpy(&hash, module.file.data(), sizeof hash);
  return base::LayoutId(hash);
}

}  // namespace

uint32_t StackRows::StackOf(const EventView& event) {
  if (event.extra == 0) return Add(event.file);
  const auto [stack, added] = stacks_.try_emplace(static_cast<uint32_t>(event.extra));
  if (added) stack->second = Add(host_.stacks.Find(stack->first).name);
  return stack->second;
}

uint32_t StackRows::Add(absl::string_view frames) {
  uint32_t caller = 0;
  frames = frames.substr(0, kMaxStackFrames * sizeof(Frame));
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
    const Name entry = host_.stacks.Find(module);
    row->second.module = records_.strings.Intern(ModulePath(entry, host_));
    row->second.build_id = records_.strings.Intern(ModuleBuildId(entry));
  }
  return row->second;
}

}  // namespace gpuscope::events
