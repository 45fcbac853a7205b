#include "support/outcomes/program.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace gpuscope::testing::outcomes {
namespace {

Code One(Action::Kind kind, int64_t duration_ns = 0, int stream = 0, const std::string& name = "") {
  Action action;
  action.kind = kind;
  action.duration_ns = duration_ns;
  action.stream = stream;
  action.name = name;
  return {action};
}

Code Copy(Action::Kind kind, Memory memory, int64_t bytes, int64_t duration_ns, int stream) {
  Code code = One(kind, duration_ns, stream);
  code[0].memory = memory;
  code[0].bytes = bytes;
  code[0].blocks = memory == Memory::kPageable;
  return code;
}

Code OnEvent(Action::Kind kind, int event, int stream, int steps_behind) {
  Code code = One(kind, 0, stream);
  code[0].event = event;
  code[0].steps_behind = steps_behind;
  return code;
}

std::string Words(const Action& action) {
  const std::string time = absl::StrFormat("%.0fus", static_cast<double>(action.duration_ns) / kUs);
  const std::string work = absl::StrCat("(", time, " s", action.stream, ")");
  const char* const memory = action.memory == Memory::kPinned ? "pinned_" : "pageable_";
  switch (action.kind) {
    case Action::kScope:
    case Action::kFunction:
      return action.name + "{";
    case Action::kEnd:
      return "}";
    case Action::kHost:
      return absl::StrCat("host(", time, ")");
    case Action::kPost:
      return "post";
    case Action::kTake:
      return "take";
    case Action::kKernel:
      return action.name + work;
    case Action::kUpload:
      return absl::StrCat(memory, "upload", work);
    case Action::kDownload:
      return absl::StrCat(memory, "download", work);
    case Action::kCollective:
      return "all_reduce" + work;
    case Action::kHostFunction:
      return "host_function" + work;
    case Action::kGraphLaunch:
      return "graph_launch";
    case Action::kRecord:
      return absl::StrCat("record(e", action.event, " s", action.stream, ")");
    case Action::kStreamWait:
      return absl::StrCat("stream_wait(s", action.stream, " e", action.event, ")");
    case Action::kEventSync:
      return absl::StrCat("event_sync(e", action.event, ", ", action.steps_behind, " behind)");
    case Action::kStreamSync:
      return absl::StrCat("stream_sync(s", action.stream, ")");
    case Action::kDeviceSync:
      return absl::StrCat("device_sync(", DeviceOf(action.stream), ")");
    case Action::kMalloc:
      return absl::StrCat("malloc(", time, ")");
    case Action::kFree:
      return absl::StrCat("free(", time, ")");
  }
  return "";
}

// Writes what repeats, alone or in pairs, once with its count.
std::string Joined(const std::vector<std::string>& items) {
  std::string text;
  for (size_t at = 0; at < items.size();) {
    const size_t period = at + 1 < items.size() && items[at] != items[at + 1] ? 2 : 1;
    size_t end = at + period;
    while (end < items.size() && items[end] == items[end - period]) ++end;
    const size_t count = (end - at) / period;
    if (count == 1) {
      absl::StrAppend(&text, " ", items[at++]);
      continue;
    }
    absl::StrAppend(&text, " ", count, "x[", items[at], period == 2 ? " " + items[at + 1] : "",
                    "]");
    at += count * period;
  }
  return text;
}

std::string Words(const Code& code) {
  std::vector<std::vector<std::string>> levels(1);
  for (const Action& action : code) {
    if (action.kind == Action::kEnd) {
      const std::string body = Joined(levels.back());
      levels.pop_back();
      absl::StrAppend(&levels.back().back(), body, " ", Words(action));
      continue;
    }
    levels.back().push_back(Words(action));
    if (action.kind == Action::kScope || action.kind == Action::kFunction) levels.emplace_back();
  }
  return Joined(levels.front());
}

}  // namespace

Code operator+(Code first, const Code& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Code Times(int count, const Code& code) {
  Code all;
  for (int i = 0; i < count; ++i) all = std::move(all) + code;
  return all;
}

Code Scope(const std::string& name, const Code& body) {
  return One(Action::kScope, 0, 0, name) + body + One(Action::kEnd);
}
Code Function(const std::string& name, const Code& body) {
  return One(Action::kFunction, 0, 0, name) + body + One(Action::kEnd);
}
Code Host(int64_t duration_ns) { return One(Action::kHost, duration_ns); }
Code Post() { return One(Action::kPost); }
Code Take() { return One(Action::kTake); }

Code Kernel(const std::string& name, int64_t duration_ns, int stream) {
  return One(Action::kKernel, duration_ns, stream, name);
}
Code Upload(Memory memory, int64_t bytes, int64_t duration_ns, int stream) {
  return Copy(Action::kUpload, memory, bytes, duration_ns, stream);
}
Code Download(Memory memory, int64_t bytes, int64_t duration_ns, int stream) {
  return Copy(Action::kDownload, memory, bytes, duration_ns, stream);
}
Code AllReduce(int64_t duration_ns, int stream) {
  return One(Action::kCollective, duration_ns, stream, "ncclDevKernel_AllReduce_Sum_f32_RING_LL");
}
Code HostFunction(int64_t duration_ns, int stream) {
  return One(Action::kHostFunction, duration_ns, stream);
}

Code Record(int event, int stream) { return OnEvent(Action::kRecord, event, stream, 0); }
Code StreamWait(int stream, int event) { return OnEvent(Action::kStreamWait, event, stream, 0); }
Code EventSync(int event, int steps_behind) {
  return OnEvent(Action::kEventSync, event, 0, steps_behind);
}
Code StreamSync(int stream) { return One(Action::kStreamSync, 0, stream); }
Code DeviceSync(int device) { return One(Action::kDeviceSync, 0, device * kStreamsPerDevice); }
Code Malloc(int64_t duration_ns) { return One(Action::kMalloc, duration_ns); }
Code Free(int64_t duration_ns) {
  Code code = One(Action::kFree, duration_ns);
  code[0].blocks = true;
  return code;
}

Thread::Thread(Code each_step, Code before_steps)
    : step(std::move(each_step)), start_up(std::move(before_steps)) {
  uint32_t key = 0;
  for (Code* code : {&start_up, &step}) {
    for (Action& action : *code) action.key = ++key;
  }
}

Program Loop(int steps, const Code& step, const Code& start_up) {
  Program program;
  program.ranks = {{Thread(step, start_up)}};
  program.steps = steps;
  return program;
}

std::string Describe(const Program& program) {
  std::string text = absl::StrFormat("%d steps, jitter %.0f%%, launches of %d ns, %s sync records",
                                     program.steps, 100 * program.jitter, program.costs.launch_ns,
                                     program.has_sync_records ? "with" : "no");
  for (size_t rank = 0; rank < program.ranks.size(); ++rank) {
    for (size_t thread = 0; thread < program.ranks[rank].size(); ++thread) {
      absl::StrAppend(&text, "\n  rank ", rank, ", thread ", thread, ":",
                      Words(program.ranks[rank][thread].step));
    }
  }
  return text;
}

}  // namespace gpuscope::testing::outcomes
