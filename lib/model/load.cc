#include "model/load.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/loss.h"
#include "format/copier.h"
#include "format/file_reader.h"
#include "format/frame.h"
#include "model/chunk_choice.h"

namespace gpuscope::model {
namespace {

// Rows are numbered in 32 bits, and take some ten times their size in the file once loaded.
constexpr size_t kMaxFileBytes = size_t{8} << 30;

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return base::ErrnoError("cannot open it");
  const absl::Cleanup closer = [fd] { close(fd); };
  struct stat info {};
  if (fstat(fd, &info) != 0) return base::ErrnoError("cannot read it");
  if (S_ISCHR(info.st_mode)) return absl::InvalidArgumentError("a device, not a gpuscope trace");
  std::string bytes;
  for (std::string block(1 << 20, '\0');;) {
    if (std::max(bytes.size(), static_cast<size_t>(info.st_size)) > kMaxFileBytes) {
      return absl::ResourceExhaustedError("it is over the limit of 8 GiB");
    }
    const ssize_t size = read(fd, block.data(), block.size());
    if (size == 0) return bytes;
    if (size < 0 && errno != EINTR) return base::ErrnoError("cannot read it");
    if (size > 0) bytes.append(block, 0, size);
  }
}

absl::StatusOr<FileContents> ReadContents(absl::string_view file, const Excerpt* excerpt) {
  if (excerpt != nullptr) {
    if (auto contents = ReadChunksFor(file, excerpt->wanted)) return *std::move(contents);
  }
  format::Records records;
  format::Chunk last;
  const absl::StatusOr<format::ReadSummary> summary =
      format::ReadChunks(file, [&](format::Chunk&& chunk) {
        format::CopyAll(chunk.records, records);
        last = std::move(chunk);
      });
  if (!summary.ok()) return summary.status();
  format::CopyAll(last.open_scopes, records);
  return FileContents{std::move(records), std::move(last.state), *summary};
}

}  // namespace

absl::Status CheckNesting(const format::Records& records) {
  constexpr uint32_t kMaxPathDepth = 4096;
  constexpr uint64_t kMaxSpelledBytes = uint64_t{1} << 30;
  std::vector<uint32_t> depths(records.paths.size());
  std::vector<uint64_t> bytes(records.paths.size());
  uint64_t total_bytes = 0;
  for (uint32_t id = 1; id < records.paths.size(); ++id) {
    const format::Path& path = records.paths[id];
    depths[id] = depths[path.parent] + 1;
    total_bytes += bytes[id] = bytes[path.parent] + records.strings[path.name].size() + 1;
    if (depths[id] > kMaxPathDepth || total_bytes > kMaxSpelledBytes) {
      return absl::ResourceExhaustedError(
          "its scopes are over the limit of 4096 levels, or of 1 GiB of path names");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Trace> ParseTrace(absl::string_view file, Excerpt* excerpt) {
  absl::StatusOr<FileContents> contents = ReadContents(file, excerpt);
  if (!contents.ok()) return contents.status();
  if (excerpt != nullptr) excerpt->chunks_left_out = contents->chunks_left_out;
  if (absl::Status status = CheckNesting(contents->records); !status.ok()) return status;
  pb::State& state = contents->state;
  const bool finished = state.finished();
  const Window window{state.start_ns(), finished ? state.until_ns() : format::kMaxTimeNs};
  MemoryLedger ledger;
  Trace trace = BuildTrace(std::move(state), std::move(contents->records), window, ledger);
  // Joining adds the paths of the scopes themselves.
  if (absl::Status status = CheckNesting(trace.records); !status.ok()) return status;
  const auto add_loss = [&](base::Loss loss, uint64_t count) {
    if (count > 0) trace.losses[std::string(base::LossName(loss))] += count;
  };
  add_loss(base::Loss::kDamagedChunk, contents->summary.gaps);
  add_loss(base::Loss::kCutShort, finished ? 0 : 1);
  return trace;
}

absl::StatusOr<Trace> LoadTrace(const std::string& path) {
  const absl::StatusOr<std::string> bytes = ReadFile(path);
  absl::StatusOr<Trace> trace = bytes.ok() ? ParseTrace(*bytes) : bytes.status();
  if (trace.ok()) return trace;
  return absl::Status(trace.status().code(), absl::StrCat(path, ": ", trace.status().message()));
}

std::vector<std::string> NativeTracesIn(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (absl::EndsWith(entry->path().native(), format::kFileSuffix)) files.push_back(entry->path());
  }
  return files;
}

}  // namespace gpuscope::model
