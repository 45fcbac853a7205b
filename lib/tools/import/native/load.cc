#include "tools/import/native/load.h"

#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/loss.h"
#include "core/events/crash_layout.h"
#include "core/format/copier.h"
#include "core/format/file_reader.h"
#include "core/format/frame.h"
#include "tools/import/bytes/byte_source.h"
#include "tools/import/device_limit.h"
#include "tools/import/path_limits.h"

namespace gpuscope::import {
namespace {

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  Progress progress;
  const absl::StatusOr<Source> file = OpenFile(path, progress);
  if (!file.ok()) return file.status();
  return (*file)->ReadAll(progress.total);
}

}  // namespace

absl::StatusOr<FileContents> ReadAllChunks(absl::string_view file) {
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

absl::StatusOr<model::Trace> BuildNativeTrace(FileContents contents) {
  if (absl::Status status = CheckNesting(contents.records); !status.ok()) return status;
  pb::State& state = contents.state;
  if (absl::Status status = CheckDeviceCount(state, contents.records); !status.ok()) return status;
  const bool finished = state.finished();
  const model::Window window{state.start_ns(), finished ? state.until_ns() : format::kMaxTimeNs};
  model::MemoryLedger ledger;
  model::Trace trace =
      model::BuildTrace(std::move(state), std::move(contents.records), window, ledger);
  if (absl::Status status = LimitPaths(trace); !status.ok()) return status;
  const auto add_loss = [&](base::Loss loss, uint64_t count) {
    if (count > 0) trace.losses[std::string(base::LossName(loss))] += count;
  };
  add_loss(base::Loss::kDamagedChunk, contents.summary.gaps);
  add_loss(base::Loss::kCutShort, finished ? 0 : 1);
  return trace;
}

absl::StatusOr<model::Trace> ParseTrace(absl::string_view file, PartialRead* partial_read) {
  if (partial_read != nullptr) {
    std::optional<FileContents> part = ReadChunksFor(file, partial_read->wanted);
    partial_read->chunks_skipped = part ? part->chunks_skipped : 0;
    if (part) return BuildNativeTrace(*std::move(part));
  }
  absl::StatusOr<FileContents> contents = ReadAllChunks(file);
  if (!contents.ok()) return contents.status();
  return BuildNativeTrace(*std::move(contents));
}

absl::StatusOr<model::Trace> LoadTrace(const std::string& path) {
  const absl::StatusOr<std::string> bytes = ReadFile(path);
  absl::StatusOr<model::Trace> trace = bytes.ok() ? ParseTrace(*bytes) : bytes.status();
  if (trace.ok()) return trace;
  return absl::Status(trace.status().code(), absl::StrCat(path, ": ", trace.status().message()));
}

std::vector<std::string> NativeTracesIn(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string& path = entry->path().native();
    if (HasNativeSuffix(path)) {
      files.push_back(path);
    }
  }
  return files;
}

bool HasNativeSuffix(absl::string_view path) {
  return absl::EndsWith(path, format::kFileSuffix) || absl::EndsWith(path, events::kCrashSuffix);
}

}  // namespace gpuscope::import
