#include "support/outcomes/fixes.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"

namespace gpuscope::testing::outcomes {
namespace {

// Replaces each action inside the scope with what `change` makes of it.
template <class Change>
Code InScope(const Code& code, const std::string& scope, Change change) {
  Code changed;
  int depth = 0;
  for (const Action& action : code) {
    const bool opens = action.kind == Action::kScope || action.kind == Action::kFunction;
    if (depth > 0 && action.kind == Action::kEnd) --depth;
    changed = std::move(changed) + (depth > 0 ? change(action) : Code{action});
    if (opens && (depth > 0 || action.name == scope)) ++depth;
  }
  return changed;
}

Action Scaled(Action action, double factor) {
  action.duration_ns = static_cast<int64_t>(static_cast<double>(action.duration_ns) * factor);
  return action;
}

Code WithoutWait(Action action) {
  if (action.kind == Action::kEventSync || action.kind == Action::kStreamSync ||
      action.kind == Action::kDeviceSync) {
    return {};
  }
  action.blocks = false;
  action.memory = Memory::kPinned;
  return {action};
}

Code AsGraph(const Code& code, const std::string& scope) {
  const Code nodes = InScope(code, scope, [](Action action) {
    action.in_graph = true;
    const bool is_node = action.kind == Action::kKernel || action.kind == Action::kRecord ||
                         action.kind == Action::kStreamWait;
    return is_node ? Code{action} : Code();
  });
  Code launched;
  for (const Action& action : nodes) {
    launched.push_back(action);
    if (action.kind == Action::kScope && action.name == scope)
      launched.emplace_back().kind = Action::kGraphLaunch;
  }
  return launched;
}

// The host waits for the new stream wherever it waited for the old one.
Code Overlapped(const Code& code, const std::string& scope) {
  int old_stream = -1;
  int new_stream = -1;
  const Code moved = InScope(code, scope, [&](Action action) {
    if (action.kind == Action::kUpload || action.kind == Action::kDownload ||
        action.kind == Action::kCollective) {
      old_stream = action.stream;
      new_stream = (DeviceOf(old_stream) + 1) * kStreamsPerDevice - 1;
      const auto uses_it = [&](const Action& other) { return other.stream == new_stream; };
      while (std::any_of(code.begin(), code.end(), uses_it)) --new_stream;
      action.stream = new_stream;
    }
    return Code{action};
  });
  std::set<int> awaited_events;
  for (const Action& action : code) {
    if (action.kind == Action::kEventSync) awaited_events.insert(action.event);
  }
  const auto twin_of = [&](int event) { return 100 * new_stream + event; };
  std::set<int> twinned_events;
  Code waiting;
  for (const Action& action : moved) {
    waiting.push_back(action);
    const bool on_old_stream = action.stream == old_stream;
    if (action.kind == Action::kStreamSync && on_old_stream) {
      waiting = std::move(waiting) + StreamSync(new_stream);
    } else if (action.kind == Action::kRecord && on_old_stream &&
               awaited_events.count(action.event) > 0) {
      twinned_events.insert(action.event);
      waiting = std::move(waiting) + Record(twin_of(action.event), new_stream);
    } else if (action.kind == Action::kEventSync && twinned_events.count(action.event) > 0) {
      waiting = std::move(waiting) + EventSync(twin_of(action.event), action.steps_behind);
    }
  }
  return waiting;
}

Code Fixed(Code code, const Fix& fix) {
  switch (fix.kind) {
    case Fix::kRemoveWait:
      return InScope(code, fix.target, WithoutWait);
    case Fix::kScaleHost:
      return InScope(code, fix.target, [&](const Action& action) {
        return Code{action.kind == Action::kHost ? Scaled(action, fix.factor) : action};
      });
    case Fix::kScaleKernel:
      for (Action& action : code) {
        if (action.kind == Action::kKernel && action.name == fix.target)
          action = Scaled(action, fix.factor);
      }
      return code;
    case Fix::kGraph:
      return AsGraph(code, fix.target);
    case Fix::kOverlap:
      return Overlapped(code, fix.target);
  }
  return code;
}

}  // namespace

Program WithFixes(Program program, const std::vector<Fix>& fixes) {
  for (const Fix& fix : fixes) {
    for (Rank& rank : program.ranks) {
      for (Thread& thread : rank) thread.step = Fixed(std::move(thread.step), fix);
    }
  }
  return program;
}

std::vector<std::string> WhatifOptions(const std::vector<Fix>& fixes) {
  constexpr const char* kOptions[] = {"--remove-wait", "--scale-host", "--scale-kernel", "--graph",
                                      "--overlap"};
  std::vector<std::string> options;
  for (const Fix& fix : fixes) {
    const bool scales = fix.kind == Fix::kScaleHost || fix.kind == Fix::kScaleKernel;
    options.emplace_back(kOptions[fix.kind]);
    options.push_back(scales ? absl::StrCat(fix.target, "=", fix.factor) : fix.target);
  }
  return options;
}

}  // namespace gpuscope::testing::outcomes
