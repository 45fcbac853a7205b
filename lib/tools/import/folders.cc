#include "tools/import/folders.h"

#include <deque>
#include <filesystem>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/format/frame.h"
#include "tools/import/file_role.h"
#include "tools/import/native/crash.h"
#include "tools/import/traces.h"

namespace gpuscope::import {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<absl::btree_set<std::string>> ListFiles(const std::string& folder) {
  absl::btree_set<std::string> files;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    // macOS leaves "._NAME" beside each file that it copies; a ".tmp" is still being written.
    const std::string name = entry->path().filename();
    if (absl::StartsWith(name, "._") || absl::EndsWith(name, ".tmp")) continue;
    // An entry whose type is unknown, such as a dangling link, may stand for a trace.
    if (entry->is_regular_file(ignored) || !entry->exists(ignored) ||
        absl::EndsWith(name, format::kFileSuffix)) {
      files.insert(entry->path());
    }
  }
  if (error) return absl::NotFoundError(absl::StrCat(folder, ": ", error.message()));
  return files;
}

// The shell makes an empty file before `gpuscope report . --json > report.json` starts.
bool IsOwnOutput(const std::string& path, const std::string& output) {
  std::error_code error;
  return fs::equivalent(path, output, error) || fs::equivalent(path, "/proc/self/fd/1", error);
}

FileRole RoleInFolder(const std::string& path, const absl::btree_set<std::string>& files,
                      const std::string& output) {
  absl::string_view unpacked = path;
  if (absl::ConsumeSuffix(&unpacked, ".gz") && files.contains(unpacked))
    return FileRole::kUnrelated;
  if (std::error_code error; fs::is_other(path, error)) return FileRole::kDamagedTrace;
  if (IsCrashFileInUse(path)) return FileRole::kUnrelated;
  const FileRole role = RoleOfFile(path);
  const bool is_converted = role == FileRole::kNsightReport &&
                            files.contains(fs::path(path).replace_extension("sqlite").string());
  return is_converted || (role == FileRole::kDamagedTrace && IsOwnOutput(path, output))
             ? FileRole::kUnrelated
             : role;
}

struct FoundBelow {
  std::string trace, other_format;  // the first file of each kind, if any
};

// Looks at the nearest files first. The limits keep the search of a large tree short. JAX puts its
// profiles three levels down.
FoundBelow SearchBelow(const std::string& folder) {
  constexpr int kMaxLevels = 3;
  constexpr int kMaxEntries = 1000;
  FoundBelow found;
  int entries = 0;
  for (std::deque<std::pair<fs::path, int>> pending = {{folder, 0}}; !pending.empty();
       pending.pop_front()) {
    const auto [parent, level] = pending.front();
    absl::btree_set<fs::path> children;
    std::error_code error;
    for (fs::directory_iterator entry(parent, error), end;
         !error && entry != end && entries++ < kMaxEntries; entry.increment(error)) {
      if (!absl::StartsWith(entry->path().filename().native(), ".")) children.insert(entry->path());
    }
    for (const fs::path& child : children) {
      if (level < kMaxLevels && fs::is_directory(child, error))
        pending.emplace_back(child, level + 1);
      if (!fs::is_regular_file(child, error)) continue;
      const FileRole role = RoleOfFile(child);
      if (role == FileRole::kOtherFormat) {
        if (found.other_format.empty()) found.other_format = child;
      } else if (level > 0 && role != FileRole::kUnrelated && role != FileRole::kDamagedTrace) {
        found.trace = child;
        return found;
      }
    }
  }
  return found;
}

absl::Status NoTracesError(const std::string& folder) {
  const FoundBelow found = SearchBelow(folder);
  std::string message = absl::StrCat(folder, ": no ", format::kFileSuffix,
                                     " file in it, nor a trace of PyTorch or Nsight Systems");
  if (!found.trace.empty()) {
    absl::StrAppend(&message, "; subfolders are not read, so give one that has traces, such as ",
                    fs::path(found.trace).parent_path().string());
  } else if (!found.other_format.empty()) {
    absl::StrAppend(&message, "; ", LoadTraces(found.other_format).status().message());
  }
  return absl::NotFoundError(message);
}

absl::StatusOr<std::vector<TraceFile>> TracesInFolder(const std::string& folder,
                                                      const std::string& output) {
  const absl::StatusOr<absl::btree_set<std::string>> files = ListFiles(folder);
  if (!files.ok()) return files.status();
  std::vector<std::pair<std::string, FileRole>> roles;
  for (const std::string& path : *files)
    roles.emplace_back(path, RoleInFolder(path, *files, output));
  const bool has_originals = absl::c_any_of(roles, [](const auto& file) {
    return file.second == FileRole::kTrace || file.second == FileRole::kPossibleTrace;
  });
  std::vector<TraceFile> traces;
  for (const auto& [path, role] : roles) {
    if (role == FileRole::kUnrelated || role == FileRole::kOtherFormat ||
        (role == FileRole::kExport && has_originals))
      continue;
    traces.push_back({path, folder, /*is_named=*/false, role == FileRole::kPossibleTrace});
  }
  if (!traces.empty()) return traces;
  if (const auto live = absl::c_find_if(*files, IsCrashFileInUse); live != files->end()) {
    return absl::NotFoundError(absl::StrCat(*live, ": ", kCrashFileInUse));
  }
  return NoTracesError(folder);
}

// A file that is both named and found in a folder counts as both.
void MergeDuplicate(const TraceFile& duplicate, TraceFile& kept) {
  if (kept.folder.empty()) kept.folder = duplicate.folder;
  kept.is_named |= duplicate.is_named;
  kept.is_unconfirmed &= duplicate.is_unconfirmed;
}

// Drops files named twice, and JSON that the library wrote beside a trace that is listed.
std::vector<TraceFile> DropDuplicateCaptures(std::vector<TraceFile> files) {
  std::vector<std::string> canonical_paths;
  absl::flat_hash_set<std::string> native_stems;
  for (const TraceFile& file : files) {
    std::error_code error;
    absl::string_view stem = canonical_paths.emplace_back(fs::canonical(file.path, error));
    absl::ConsumeSuffix(&stem, ".gz");
    if (absl::ConsumeSuffix(&stem, format::kFileSuffix)) native_stems.emplace(stem);
  }
  std::vector<TraceFile> kept;
  absl::flat_hash_map<std::string, size_t> positions;  // in `kept`
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string& path = canonical_paths[i].empty() ? files[i].path : canonical_paths[i];
    if (native_stems.contains(StemOfJson(path)) &&
        (IsNamedByLibrary(path) || RoleOfFile(path) != FileRole::kPossibleTrace)) {
      continue;
    }
    if (const auto [position, is_new] = positions.try_emplace(path, kept.size()); is_new) {
      kept.push_back(std::move(files[i]));
    } else {
      MergeDuplicate(files[i], kept[position->second]);
    }
  }
  return kept;
}

}  // namespace

absl::StatusOr<std::vector<TraceFile>> FindTraceFiles(const std::vector<std::string>& paths,
                                                      const std::string& output) {
  std::vector<TraceFile> files;
  for (const std::string& path : paths) {
    if (std::error_code error; !fs::is_directory(path, error)) {
      files.push_back({path == "-" ? "/dev/stdin" : path});
      continue;
    }
    const absl::StatusOr<std::vector<TraceFile>> found = TracesInFolder(path, output);
    if (!found.ok()) return found.status();
    files.insert(files.end(), found->begin(), found->end());
  }
  return DropDuplicateCaptures(std::move(files));
}

}  // namespace gpuscope::import
