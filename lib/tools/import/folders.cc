#include "tools/import/folders.h"

#include <filesystem>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/notice.h"
#include "core/format/frame.h"
#include "tools/import/bytes/file_kind.h"
#include "tools/import/bytes/unwrap.h"

namespace gpuscope::import {
namespace {

namespace fs = std::filesystem;

// What a file that was found in a folder appears to be.
enum class FileRole {
  kUnrelated,
  kTrace,
  kPossibleTrace,
  kExport,        // written by `gpuscope export`, probably from the traces beside it
  kNsightReport,  // needs converting
};

// Removes a suffix of a dot, `label` and digits, such as ".rank3". Returns whether there was one.
bool ConsumeNumberSuffix(absl::string_view& name, absl::string_view label) {
  const size_t dot = name.rfind('.');
  if (dot == name.npos) return false;
  absl::string_view number = name.substr(dot + 1);
  if (!absl::ConsumePrefix(&number, label) || number.empty() ||
      !absl::c_all_of(number, absl::ascii_isdigit)) {
    return false;
  }
  name = name.substr(0, dot);
  return true;
}

// Returns STEM for STEM.json and STEM.partN.json, gzipped or not, and else an empty string. The
// library writes these files beside STEM.gpuscope.pb.
absl::string_view StemOfJson(absl::string_view path) {
  absl::ConsumeSuffix(&path, ".gz");
  if (!absl::ConsumeSuffix(&path, ".json")) return {};
  ConsumeNumberSuffix(path, "part");
  return path;
}

// The library names its JSON files PROGRAM.HOST.PID[.rankR].N.json.
bool IsNamedByLibrary(absl::string_view path) {
  absl::string_view stem = StemOfJson(path);
  if (!ConsumeNumberSuffix(stem, "")) return false;
  ConsumeNumberSuffix(stem, "rank");
  return ConsumeNumberSuffix(stem, "");
}

absl::StatusOr<std::string> ReadHead(const std::string& path) {
  Progress progress;
  absl::StatusOr<Source> file = OpenFile(path, progress);
  if (!file.ok()) return file.status();
  const absl::StatusOr<Unwrapped> plain = Unwrap(*std::move(file));
  if (!plain.ok()) return plain.status();
  const absl::StatusOr<absl::string_view> head = plain->source->Peek(kHeadBytes);
  if (!head.ok()) return head.status();
  return std::string(*head);
}

FileRole RoleOfJson(absl::string_view head, absl::string_view path) {
  constexpr absl::string_view kTraceKeys[] = {"\"traceEvents\"", "\"ph\"", "\"deviceProperties\"",
                                              "\"distributedInfo\""};
  if (absl::StrContains(head, "\"gpuscopeLosses\"")) {
    return IsNamedByLibrary(path) ? FileRole::kTrace : FileRole::kExport;
  }
  return absl::c_any_of(kTraceKeys, [&](auto key) { return absl::StrContains(head, key); })
             ? FileRole::kPossibleTrace
             : FileRole::kUnrelated;
}

FileRole RoleOfFile(const std::string& path) {
  if (absl::EndsWith(path, format::kFileSuffix)) return FileRole::kTrace;
  const absl::StatusOr<std::string> head = ReadHead(path);
  if (!head.ok()) {
    // An unreadable file with a trace's extension is kept, so that loading it reports the error.
    // Skipping it could silently drop a rank.
    const bool has_trace_extension = !StemOfJson(path).empty() || absl::EndsWith(path, ".sqlite");
    return has_trace_extension ? FileRole::kTrace : FileRole::kUnrelated;
  }
  switch (DetectFileKind(*head, path)) {
    case FileKind::kNative:
      return FileRole::kTrace;
    case FileKind::kJson:
      return RoleOfJson(*head, path);
    case FileKind::kSqlite:
      return FileRole::kPossibleTrace;
    case FileKind::kNsightReport:
      return FileRole::kNsightReport;
    default:
      return FileRole::kUnrelated;
  }
}

absl::StatusOr<absl::btree_set<std::string>> ListFiles(const std::string& folder) {
  absl::btree_set<std::string> files;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    // macOS leaves "._NAME" beside each file that it copies; a ".tmp" is still being written.
    const std::string name = entry->path().filename();
    if (absl::StartsWith(name, "._") || absl::EndsWith(name, ".tmp")) continue;
    if (entry->is_regular_file(ignored) || absl::EndsWith(name, format::kFileSuffix)) {
      files.insert(entry->path());
    }
  }
  if (error) return absl::NotFoundError(absl::StrCat(folder, ": ", error.message()));
  return files;
}

absl::StatusOr<std::vector<TraceFile>> TracesInFolder(const std::string& folder) {
  const absl::StatusOr<absl::btree_set<std::string>> files = ListFiles(folder);
  if (!files.ok()) return files.status();
  std::vector<TraceFile> traces, exports, reports;
  for (const std::string& path : *files) {
    absl::string_view unpacked = path;
    if (absl::ConsumeSuffix(&unpacked, ".gz") && files->contains(unpacked)) continue;
    const FileRole role = RoleOfFile(path);
    if (role == FileRole::kExport) {
      exports.push_back({path});
    } else if (role == FileRole::kNsightReport) {
      if (!files->contains(fs::path(path).replace_extension("sqlite").string()))
        reports.push_back({path});
    } else if (role != FileRole::kUnrelated) {
      traces.push_back({path, role == FileRole::kPossibleTrace});
    }
  }
  if (traces.empty()) traces = std::move(exports);
  if (traces.empty() && !reports.empty()) return reports;
  if (traces.empty()) {
    return absl::NotFoundError(
        absl::StrCat(folder, ": no ", format::kFileSuffix,
                     " file in it, nor a trace of PyTorch or Nsight Systems"));
  }
  for (const TraceFile& report : reports) {
    base::Notice(
        absl::StrCat("passed over ", report.path, ": ", HowToConvertNsightReport(report.path)));
  }
  return traces;
}

// Drops files named twice, and JSON that the library wrote beside a trace that is listed.
std::vector<TraceFile> DropDuplicateCaptures(std::vector<TraceFile> files) {
  std::vector<std::string> canonical_paths;
  absl::flat_hash_set<std::string> native_stems, seen;
  for (const TraceFile& file : files) {
    std::error_code error;
    absl::string_view stem = canonical_paths.emplace_back(fs::canonical(file.path, error));
    absl::ConsumeSuffix(&stem, ".gz");
    if (absl::ConsumeSuffix(&stem, format::kFileSuffix)) native_stems.emplace(stem);
  }
  std::vector<TraceFile> kept;
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string& canonical_path = canonical_paths[i];
    const bool is_json_copy = native_stems.contains(StemOfJson(canonical_path)) &&
                              RoleOfFile(canonical_path) != FileRole::kPossibleTrace;
    if (canonical_path.empty() || (!is_json_copy && seen.insert(canonical_path).second)) {
      kept.push_back(std::move(files[i]));
    }
  }
  return kept;
}

}  // namespace

absl::StatusOr<std::vector<TraceFile>> FindTraceFiles(const std::vector<std::string>& paths) {
  std::vector<TraceFile> files;
  for (const std::string& path : paths) {
    if (std::error_code error; !fs::is_directory(path, error)) {
      files.push_back({path == "-" ? "/dev/stdin" : path});
      continue;
    }
    const absl::StatusOr<std::vector<TraceFile>> found = TracesInFolder(path);
    if (!found.ok()) return found.status();
    files.insert(files.end(), found->begin(), found->end());
  }
  return DropDuplicateCaptures(std::move(files));
}

}  // namespace gpuscope::import
