#include "tools/cli/inputs/loader.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <filesystem>
#include <future>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "tools/import/traces.h"

namespace gpuscope::cli {
namespace {

using Clock = std::chrono::steady_clock;
using LoadResult = absl::StatusOr<std::vector<model::Trace>>;

struct PendingLoad {
  // If no thread can be started, std::async defers the load until its result is requested.
  PendingLoad(const std::string& path, import::PartialRead* partial_read)
      : result(std::async(std::launch::async | std::launch::deferred, [this, &path, partial_read] {
          return import::LoadTraces(path, progress, partial_read);
        })) {}
  PendingLoad(const PendingLoad&) = delete;
  PendingLoad& operator=(const PendingLoad&) = delete;
  ~PendingLoad() { progress.cancelled = true; }  // `result`'s destructor then waits for the thread

  import::Progress progress;
  std::future<LoadResult> result;
};

// Shows the progress on one line of stderr, and erases that line before Await returns.
class ProgressLine {
 public:
  explicit ProgressLine(size_t file_count) : file_count_(file_count) {}

  LoadResult Await(PendingLoad& load, size_t file) {
    constexpr std::chrono::milliseconds kPeriod(100);
    size_t width = 0;
    while (is_terminal_) {
      if (Clock::now() > quiet_until_) {
        std::string line = Describe(load.progress, file);
        line.resize(width = std::max(width, line.size()), ' ');
        base::WriteAll(STDERR_FILENO, "\r" + line);
      }
      if (load.result.wait_for(kPeriod) != std::future_status::timeout) break;
    }
    if (width > 0) base::WriteAll(STDERR_FILENO, absl::StrCat("\r", std::string(width, ' '), "\r"));
    return load.result.get();
  }

 private:
  std::string Describe(const import::Progress& progress, size_t file) const {
    const uint64_t done = progress.done;
    const uint64_t total = progress.total;
    return absl::StrCat(
        "gpuscope: reading",
        file_count_ > 1 ? absl::StrCat(" file ", file + 1, " of ", file_count_) : "", ": ",
        total == 0 ? base::FormatBytes(done)
                   : absl::StrCat(std::min(done, total) * 100 / total, "%"));
  }

  const size_t file_count_;
  const bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  const Clock::time_point quiet_until_ = Clock::now() + std::chrono::milliseconds(500);
};

}  // namespace

bool IsPipe(const std::string& path) {
  std::error_code error;
  return !std::filesystem::is_regular_file(path, error);
}

absl::Status LoadInOrder(const std::vector<import::TraceFile>& files, const FileVisitor& visit,
                         absl::Span<import::PartialRead> partial_reads) {
  const size_t ahead = std::clamp<size_t>(std::thread::hardware_concurrency(), 1, kMaxFilesAhead);
  ProgressLine line(files.size());
  std::deque<PendingLoad> loads;
  size_t started = 0;
  const auto start_more = [&] {
    for (; started < files.size() && loads.size() < ahead; ++started) {
      const std::string& path = files[started].path;
      loads.emplace_back(path,
                         partial_reads.empty() || IsPipe(path) ? nullptr : &partial_reads[started]);
    }
  };
  absl::Status not_a_trace;
  bool found_any = false;
  start_more();
  for (size_t file = 0; file < files.size(); ++file) {
    LoadResult traces = line.Await(loads.front(), file);
    const bool skipped = files[file].is_unconfirmed && absl::IsNotFound(traces.status());
    if (!traces.ok() && !skipped) return traces.status();
    loads.pop_front();
    start_more();
    if (skipped) {
      not_a_trace.Update(traces.status());
      continue;
    }
    found_any = true;
    if (absl::Status status = visit(file, *std::move(traces)); !status.ok()) return status;
  }
  return found_any ? absl::OkStatus() : not_a_trace;
}

}  // namespace gpuscope::cli
