#include "core/log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <nlohmann/json.hpp>

#include "core/enum_name.h"
#include "core/settings.h"
#include "core/tool.h"

namespace sim {
namespace {

constexpr EnumName kKindNames[] = {
#include "activity_kind_names.inc"
};

// Buffered here and not by stdio, which a forked child would flush a second time.
struct LogFile {
  int descriptor = -1;
  pid_t owner = 0;
  std::mutex mutex;
  std::string unwritten;  // Guarded by `mutex`, like `finished`.
  bool finished = false;

  void Drain() {
    for (size_t done = 0; done < unwritten.size();) {
      const ssize_t count = write(descriptor, unwritten.data() + done, unwritten.size() - done);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) Abort(std::string("cannot write the log: ") + std::strerror(errno));
      done += count;
    }
    unwritten.clear();
  }
};

std::atomic<LogFile*> log_file{nullptr};

std::string Summary() {
  using Json = nlohmann::ordered_json;
  const Tally& tally = GetTally();
  Json summary = {{"kind", "summary"},
                  {"produced", Json::object()},
                  {"dropped", Json::object()},
                  {"enabled", Json::array()},
                  {"buffers_requested", tally.buffers_requested.load()},
                  {"buffers_refused", tally.buffers_refused.load()},
                  {"buffers_completed", tally.buffers_completed.load()},
                  {"cupti_calls", tally.cupti_calls.load()},
                  {"api_callbacks", tally.api_callbacks.load()},
                  {"resource_callbacks", tally.resource_callbacks.load()},
                  {"intercepted_calls", tally.intercepted_calls.load()},
                  {"hardware_trace", tally.hardware_trace.load()}};
  for (const auto& [kind, name] : kKindNames) {
    if (static_cast<size_t>(kind) >= kActivityKinds) continue;
    if (tally.produced[kind] > 0) summary["produced"][name] = tally.produced[kind].load();
    if (tally.dropped[kind] > 0) summary["dropped"][name] = tally.dropped[kind].load();
    if (tally.enabled[kind]) summary["enabled"].push_back(name);
  }
  return summary.dump() + "\n";
}

void Finish(int /*status*/, void* /*unused*/) {
  LogFile* file = log_file;
  if (file == nullptr || file->owner != getpid()) return;
  const std::lock_guard lock(file->mutex);
  file->unwritten += Summary();
  file->Drain();
  file->finished = true;
}

// A profiler's exit handler can run as late as its library's destructors. A handler that is
// registered during those runs after all of them.
__attribute__((destructor)) void FinishLast() { on_exit(Finish, nullptr); }

}  // namespace

void OpenLog() {
  std::string path = GetSettings().log_path;
  if (path.empty()) return;
  for (size_t at = path.find("%p"); at != path.npos; at = path.find("%p")) {
    path.replace(at, 2, std::to_string(getpid()));
  }
  auto* file = new LogFile;
  file->owner = getpid();
  file->descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  if (file->descriptor < 0) Abort("cannot open the log " + path + ": " + std::strerror(errno));
  log_file = file;
}

bool IsLogging() { return log_file != nullptr; }

LogLine::LogLine(std::string_view kind) { json_.append(R"({"kind":")").append(kind).append("\""); }

LogLine& LogLine::Add(std::string_view key, uint64_t number) {
  json_.append(",\"").append(key).append("\":").append(std::to_string(number));
  return *this;
}

LogLine& LogLine::Add(std::string_view key, std::string_view text) {
  json_.append(",\"").append(key).append("\":");
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::all_of(text.begin(), text.end(), is_plain)) {
    json_.append("\"").append(text).append("\"");
  } else {
    json_ += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  return *this;
}

void LogLine::Write() {
  constexpr size_t kDrainBytes = size_t{64} << 10;
  LogFile* file = log_file;
  const std::lock_guard lock(file->mutex);
  if (file->finished) return;
  file->unwritten.append(json_).append("}\n");
  if (file->unwritten.size() >= kDrainBytes) file->Drain();
}

}  // namespace sim
