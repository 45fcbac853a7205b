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
  const uint32_t python = AddFromTable(static_cast<uint32_t>(event.extra >> 32), 0);
  return AddFromTable(static_cast<uint32_t>(event.extra), Add(event.file, python));
}

uint32_t StackRows::AddFromTable(uint32_t id, uint32_t caller) {
  if (id == 0) return caller;
  const auto [stack, added] = stacks_.try_emplace({id, caller});
  if (added) stack->second = Add(host_.stacks.Find(id).name, caller);
  return stack->second;
}

uint32_t StackRows::Add(absl::string_view frames, uint32_t caller) {
  frames = frames.substr(0, (kMaxStackFrames + kMaxPythonFrames) * sizeof(Frame));
  for (size_t i = frames.size() / sizeof(Frame); i-- > 0;) {
    Frame frame{};
    std::memcpy(&frame, frames.data() + i * sizeof frame, sizeof frame);
    format::Stack row = ModuleRow(frame.module);
    if (row.build_id == 0) {
      row.line = frame.offset;
    } else {
      row.offset = frame.offset;
    }
    row.caller = caller;
    caller = records_.stacks.Intern(row);
  }
  return caller;
}

format::Stack StackRows::ModuleRow(uint32_t module) {
  const auto [known, added] = modules_.try_emplace(module);
  format::Stack& row = known->second;
  if (!added) return row;
  const Name entry = host_.stacks.Find(module);
  if (module == 0) {
    row.function = records_.strings.Intern("(no room for this name; raise GPUSCOPE_MEMORY)");
  } else if (entry.line == kPythonFunction) {
    row.function = records_.strings.Intern(entry.name);
    row.file = records_.strings.Intern(entry.file);
  } else {
    row.module = records_.strings.Intern(ModulePath(entry, host_));
    row.build_id = records_.strings.Intern(ModuleBuildId(entry));
  }
  return row;
}

}  // namespace gpuscope::events
