#include "tools/cli/inputs/input_files.h"

#include <utility>

#include "tools/import/folders.h"
#include "tools/import/traces.h"

namespace gpuscope::cli {

absl::StatusOr<InputFiles> InputFiles::Find(const InputOptions& options) {
  auto files = import::FindTraceFiles(options.traces, options.output_file);
  if (!files.ok()) return files.status();
  std::vector<std::string> paths;
  paths.reserve(files->size());
  for (const import::TraceFile& file : *files) paths.push_back(file.path);
  InputFiles inputs;
  std::vector<bool> is_merged(paths.size());
  for (import::OverlappingSnapshots& set : import::FindOverlappingSnapshots(paths)) {
    for (size_t i = 1; i < set.size(); ++i) is_merged[set[i].position] = true;
    const std::string& first = paths[set[0].position];
    inputs.snapshots_[first] = std::move(set);
  }
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!is_merged[i]) inputs.files_.push_back(std::move((*files)[i]));
  }
  return inputs;
}

absl::StatusOr<UnreadableFiles> InputFiles::Load(
    const std::vector<import::TraceFile>& files, const FileVisitor& visit,
    absl::Span<import::PartialRead> partial_reads) const {
  const auto merge_and_visit = [&](size_t file, std::vector<model::Trace>&& traces) {
    if (const auto set = snapshots_.find(files[file].path); set != snapshots_.end()) {
      traces.clear();
      absl::StatusOr<model::Trace> merged = import::MergeSnapshots(set->second);
      if (!merged.ok()) return merged.status();
      traces.push_back(*std::move(merged));
    }
    return visit(file, std::move(traces));
  };
  return LoadInOrder(files, merge_and_visit, partial_reads);
}

absl::Status InputFiles::ForEachSnapshotOf(const std::string& file,
                                           const TraceVisitor& visit) const {
  const auto set = snapshots_.find(file);
  if (set == snapshots_.end()) return absl::OkStatus();
  for (const import::SnapshotFile& snapshot : set->second) {
    absl::StatusOr<std::vector<model::Trace>> traces = import::LoadTraces(snapshot.path);
    if (!traces.ok()) return traces.status();
    for (model::Trace& trace : *traces) visit(snapshot.path, std::move(trace));
  }
  return absl::OkStatus();
}

}  // namespace gpuscope::cli
