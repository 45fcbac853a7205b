#include "tools/import/traces.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/events/crash_layout.h"
#include "tools/import/bytes/file_kind.h"
#include "tools/import/bytes/other_formats.h"
#include "tools/import/bytes/read_ahead.h"
#include "tools/import/bytes/unwrap.h"
#include "tools/import/kineto/kineto.h"
#include "tools/import/native/crash.h"
#include "tools/import/nsight/nsight.h"

namespace gpuscope::import {
namespace {

using Traces = absl::StatusOr<std::vector<model::Trace>>;

Traces AsSingleTrace(absl::StatusOr<model::Trace> trace) {
  if (!trace.ok()) return trace.status();
  std::vector<model::Trace> traces;
  traces.push_back(*std::move(trace));
  return traces;
}

Traces ReadDatabase(absl::StatusOr<Database> database, Progress& progress) {
  return database.ok() ? ImportNsight(*database, progress) : database.status();
}

Traces ImportByKind(absl::StatusOr<Source> file, const std::string& path, Progress& progress,
                    PartialRead* partial_read) {
  if (!file.ok()) return file.status();
  if (IsCrashFileInUse(path)) return absl::FailedPreconditionError(kCrashFileInUse);
  absl::StatusOr<Unwrapped> plain = Unwrap(*std::move(file));
  if (!plain.ok()) return plain.status();
  ByteSource& source = *plain->source;
  const absl::StatusOr<absl::string_view> head = source.Peek(kHeadBytes);
  if (!head.ok()) return head.status();
  if (head->empty() && source.CutShort()) return absl::DataLossError("its gzip data is cut short");
  const FileKind kind = DetectFileKind(*head, path);
  if (kind == FileKind::kJson || kind == FileKind::kOther) {
    if (absl::Status refusal = RejectOtherProfiler(*head, path); !refusal.ok()) return refusal;
  }
  if (kind == FileKind::kJson) {
    const bool is_encoded_file = plain->changed && progress.total != 0;
    return is_encoded_file ? ImportKineto(*ReadAhead(std::move(plain->source)))
                           : ImportKineto(source);
  }
  const bool is_plain_file = !plain->changed && progress.total != 0;
  if (kind == FileKind::kSqlite) {
    if (is_plain_file) return ReadDatabase(Database::Open(path), progress);
  } else if (kind != FileKind::kNative && kind != FileKind::kCrash) {
    if (absl::Status advice = RejectUnsupportedFormat(*head, path); !advice.ok()) return advice;
  }
  absl::StatusOr<std::string> bytes = source.ReadAll(progress.total);
  if (!bytes.ok()) return bytes.status();
  if (kind == FileKind::kSqlite) return ReadDatabase(Database::FromBytes(*bytes), progress);
  if (kind == FileKind::kCrash) return AsSingleTrace(ParseCrashFile(*bytes));
  if (absl::EndsWith(path, events::kCrashSuffix) && kind != FileKind::kNative) {
    return absl::DataLossError(
        "it has no header: it is damaged, or its process died as it started");
  }
  // An unrecognised file may be a native trace whose start is damaged.
  return AsSingleTrace(ParseTrace(*bytes, partial_read));
}

}  // namespace

Traces LoadTraces(const std::string& path, Progress& progress, PartialRead* partial_read) {
  Traces traces = ImportByKind(OpenFile(path, progress), path, progress, partial_read);
  if (traces.ok()) return traces;
  return absl::Status(traces.status().code(), absl::StrCat(path, ": ", traces.status().message()));
}

Traces LoadTraces(const std::string& path) {
  Progress progress;
  return LoadTraces(path, progress);
}

Traces ParseTraces(absl::string_view bytes) {
  Progress progress;
  return ImportByKind(FromMemory(bytes), "", progress, nullptr);
}

}  // namespace gpuscope::import
