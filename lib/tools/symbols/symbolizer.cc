#include "tools/symbols/symbolizer.h"

#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/files.h"
#include "core/base/module_identity.h"
#include "tools/symbols/binary_finder.h"
#include "tools/symbols/module.h"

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

  // Null if the module is not on this machine.
  Module* Find(absl::string_view path, absl::string_view id) {
    ids_by_path_[path].emplace(id);
    std::unique_ptr<Module>& module = by_id_[id];
    if (module == nullptr && tried_.emplace(path, id).second) {
      module = Module::Find(std::string(path), std::string(id), finder_);
    }
    return module.get();
  }

  std::string WhyNoLines(const std::string& path) const {
    const auto ids = ids_by_path_.find(path);
    if (ids == ids_by_path_.end()) return "";
    // If several builds were recorded at this path, explain the one of which least is known.
    for (const std::string& id : ids->second) {
      if (by_id_.at(id) != nullptr) continue;
      return absl::StrCat(ElfFile::Open(path) == nullptr ? "there is no readable binary at "
                                                         : "another build is now at ",
                          path, ". Set GPUSCOPE_SYMBOLS to a folder with the build that ran.");
    }
    for (const std::string& id : ids->second) {
      if (base::IsLayoutId(id)) return "it has no build id. Link it with -Wl,--build-id.";
      if (by_id_.at(id)->has_debug_info()) continue;
      return "it is stripped or has no debug information. Compile it with -g1, or set "
             "GPUSCOPE_SYMBOLS to a folder with its debug file.";
    }
    return "its debug information leaves out that code. Compile all of it with -g1.";
  }

 private:
  BinaryFinder finder_;
  absl::flat_hash_map<std::string, std::set<std::string>> ids_by_path_;
  absl::flat_hash_map<std::string, std::unique_ptr<Module>> by_id_;
  absl::flat_hash_set<std::pair<std::string, std::string>> tried_;
};

Symbolizer::Symbolizer() : Symbolizer(FoldersFromEnvironment()) {}

Symbolizer::Symbolizer(std::vector<std::string> folders)
    : modules_(std::make_unique<Modules>(std::move(folders))) {}

Symbolizer::~Symbolizer() = default;

std::string Symbolizer::WhyNoLines(const std::string& path) const {
  const std::string why = modules_->WhyNoLines(path);
  return why.empty() ? "" : absl::StrCat("No source lines in ", base::BaseName(path), ": ", why);
}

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
    resolved[id] = module == nullptr
                       ? records.stacks.Intern(frame)
                       : AddFrames(module->FramesAtReturnAddress(frame.offset), frame, records);
  }
  for (uint32_t& stack : trace.call_stack) stack = resolved[stack];
  for (format::CallStack& row : records.call_stacks) row.stack = resolved[row.stack];
  for (auto& [call, stack] : trace.sampled_stacks) stack = resolved[stack];
  for (format::CallStack& row : records.launch_stacks) row.stack = resolved[row.stack];
  for (format::StackSample& row : records.stack_samples) row.stack = resolved[row.stack];
  for (format::PollRun& row : records.poll_runs) row.stack = resolved[row.stack];
  for (format::MemoryEvent& row : records.memory) row.stack = resolved[row.stack];
}

}  // namespace gpuscope::symbols
