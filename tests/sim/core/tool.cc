#include "core/tool.h"

#include <utility>

namespace sim {
namespace {

std::atomic<Tool*> attached_tool{nullptr};
thread_local Callback current_callback = Callback::kNone;
Tally tally;

}  // namespace

void AttachTool(Tool* tool) { attached_tool = tool; }
Tool* AttachedTool() { return attached_tool; }

CallbackScope::CallbackScope(Callback callback)
    : outer_(std::exchange(current_callback, callback)) {}
CallbackScope::~CallbackScope() { current_callback = outer_; }
Callback CallbackScope::Current() { return current_callback; }

Tally& GetTally() { return tally; }

}  // namespace sim
