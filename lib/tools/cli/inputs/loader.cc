#include "tools/cli/inputs/loader.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <filesystem>
#include <future>
#include <map>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "tools/import/traces.h"

namespace gpuscope::cli {
namespace {

using Clock = std::chrono::steady_clock;
using LoadResult = absl::StatusOr<std::vector<model::Trace>>;

LoadResult LoadFile(const import::TraceFile& file, import::Progress& progress,
                    import::PartialRead* partial_read) {
  // A pipe that merely lies in a folder may never get a writer.
  if (std::error_code error; !file.is_named && std::filesystem::is_other(file.path, error)) {
    return absl::InvalidArgumentError(file.path + ": it is not a regular file");
  }
  return import::LoadTraces(file.path, progress, partial_read);
}

struct PendingLoad {
  // If no thread can be started, std::async defers the load until its result is requested.
  PendingLoad(const import::TraceFile& file, import::PartialRead* partial_read)
      : result(std::async(std::launch::async | std::launch::deferred, [this, &file, partial_read] {
          return LoadFile(file, progress, partial_read);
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

// Sorts the files that gave no trace into those that can be skipped and those that are an error.
class LoadOutcomes {
 public:
  // Returns an error if the command must stop.
  absl::Status Add(const import::TraceFile& file, const absl::Status& status) {
    if (status.ok()) {
      has_trace_ = folders_[file.folder].has_trace = true;
    } else if (file.is_named) {
      return status;
    } else if (file.is_unconfirmed && absl::IsNotFound(status)) {
      not_a_trace_.Update(status);
    } else {
      Folder& folder = folders_[file.folder];
      folder.first_error.Update(status);
      ++folder.errors;
      unreadable_.push_back(
          {file.path, std::string(absl::StripPrefix(status.message(), file.path + ": "))});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<UnreadableFiles> Finish() && {
    for (const auto& [name, folder] : folders_) {
      if (folder.has_trace) continue;
      if (folder.errors == 1) return folder.first_error;
      return absl::Status(folder.first_error.code(),
                          absl::StrCat(name, ": none of its ", folder.errors,
                                       " traces can be read; ", folder.first_error.message()));
    }
    if (!has_trace_ && !not_a_trace_.ok()) return not_a_trace_;
    return std::move(unreadable_);
  }

 private:
  struct Folder {
    bool has_trace = false;
    size_t errors = 0;
    absl::Status first_error;
  };

  std::map<std::string, Folder> folders_;
  bool has_trace_ = false;
  absl::Status not_a_trace_;
  UnreadableFiles unreadable_;
};

}  // namespace

bool IsPipe(const std::string& path) {
  std::error_code error;
  return !std::filesystem::is_regular_file(path, error);
}

absl::StatusOr<UnreadableFiles> LoadInOrder(const std::vector<import::TraceFile>& files,
                                            const FileVisitor& visit,
                                            absl::Span<import::PartialRead> partial_reads) {
  const size_t ahead = std::clamp<size_t>(std::thread::hardware_concurrency(), 1, kMaxFilesAhead);
  ProgressLine line(files.size());
  std::deque<PendingLoad> loads;
  size_t started = 0;
  const auto start_more = [&] {
    for (; started < files.size() && loads.size() < ahead; ++started) {
      const import::TraceFile& file = files[started];
      loads.emplace_back(
          file, partial_reads.empty() || IsPipe(file.path) ? nullptr : &partial_reads[started]);
    }
  };
  LoadOutcomes outcomes;
  start_more();
  for (size_t file = 0; file < files.size(); ++file) {
    LoadResult traces = line.Await(loads.front(), file);
    if (absl::Status status = outcomes.Add(files[file], traces.status()); !status.ok())
      return status;
    loads.pop_front();
    start_more();
    if (!traces.ok()) continue;
    if (absl::Status status = visit(file, *std::move(traces)); !status.ok()) return status;
  }
  return std::move(outcomes).Finish();
}

}  // namespace gpuscope::cli
