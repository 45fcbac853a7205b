#include "symbols/symbolizer.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "symbols/binary_finder.h"
#include "symbols/module.h"

namespace gpuscope::symbols {
namespace {

uint32_t AddFrames(const std::vector<SourceFrame>& sources, format::Stack frame,
                   format::Records& records) {
  for (auto source = sources.rbegin(); source != sources.rend(); ++source) {
    frame.function = records.strings.Intern(source->function);
    frame.file = records.strings.Intern(source->file);
    frame.line = source->line;
    frame.caller = records.stacks.Intern(frame);
  }
  return frame.caller;
}

}  // namespace

class Symbolizer::Modules {
 public:
  explicit Modules(std::vector<std::string> folders) : finder_(std::move(folders)) {}

  // Null if it is not on this machine.
  Module* Find(absl::string_view path, absl::string_view id) {
    std::unique_ptr<Module>& module = by_id_[id];
    if (module == nullptr && tried_.emplace(path, id).second) {
      module = Module::Find(std::string(path), std::string(id), finder_);
    }
    return module.get();
  }

 private:
  BinaryFinder finder_;
  absl::flat_hash_map<std::string, std::unique_ptr<Module>> by_id_;
  absl::flat_hash_set<std::pair<std::string, std::string>> tried_;
};

Symbolizer::Symbolizer() : Symbolizer(FoldersFromEnvironment()) {}

Symbolizer::Symbolizer(std::vector<std::string> folders)
    : modules_(std::make_unique<Modules>(std::move(folders))) {}

Symbolizer::~Symbolizer() = default;

void Symbolizer::Resolve(model::Trace& trace) {
  format::Records& records = trace.records;
  std::vector<uint32_t> resolved(records.stacks.size());
  for (uint32_t id = 1; id < resolved.size(); ++id) {
    format::Stack frame = records.stacks[id];
    frame.caller = resolved[frame.caller];
    const bool is_raw = frame.build_id != 0 && frame.function == 0 && frame.file == 0;
    Module* const module =
        is_raw ? modules_->Find(records.strings[frame.module], records.strings[frame.build_id])
               : nullptr;
    resolved[id] = module == nullptr ? records.stacks.Intern(frame)
                                     : AddFrames(module->CallBefore(frame.offset), frame, records);
  }
  for (uint32_t& stack : trace.call_stack) stack = resolved[stack];
  for (format::CallStack& row : records.call_stacks) row.stack = resolved[row.stack];
  for (format::MemoryEvent& row : records.memory) row.stack = resolved[row.stack];
}

}  // namespace gpuscope::symbols
