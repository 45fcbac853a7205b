#include "tools/symbols/module.h"

#include "core/base/module_identity.h"
#include "tools/symbols/function_names.h"

namespace gpuscope::symbols {

std::unique_ptr<Module> Module::Find(const std::string& recorded_path, const std::string& id,
                                     BinaryFinder& finder) {
  auto module = std::make_unique<Module>();
  module->files_ = finder.Find(recorded_path, id);
  if (module->files_.empty()) return nullptr;
  for (const std::unique_ptr<ElfFile>& file : module->files_) {
    file->AddFunctions(module->functions_);
    if (module->debug_info_ == nullptr && !base::IsLayoutId(id)) {
      module->debug_info_ = DebugInfo::Read(*file, finder);
    }
  }
  return module;
}

const std::vector<SourceFrame>& Module::FramesAtReturnAddress(uint64_t offset) {
  std::vector<SourceFrame>& frames = calls_[offset];
  if (!frames.empty()) return frames;
  // The return address itself may belong to the next line, or the next function.
  const uint64_t address = offset - 1;
  if (debug_info_ != nullptr) frames = debug_info_->FramesAt(address);
  if (frames.empty()) frames.emplace_back();
  // The symbol has the namespace and class that DWARF leaves out for a local function.
  if (const char* const* symbol = functions_.Find(address)) frames.back().function = *symbol;
  for (SourceFrame& frame : frames) frame.function = ShortFunctionName(frame.function);
  return frames;
}

}  // namespace gpuscope::symbols
