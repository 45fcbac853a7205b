// The files that a command line names, with each set of overlapping snapshots as one input.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs/loader.h"
#include "tools/import/native/snapshot_merge.h"

namespace gpuscope::cli {

using TraceVisitor = std::function<void(const std::string& file, model::Trace&& trace)>;

class InputFiles {
 public:
  static absl::StatusOr<InputFiles> Find(const InputOptions& options);

  // The first of a set of snapshots stands for the set.
  const std::vector<import::TraceFile>& files() const { return files_; }

  // Like LoadInOrder, for some or all of files().
  absl::StatusOr<UnreadableFiles> Load(const std::vector<import::TraceFile>& files,
                                       const FileVisitor& visit,
                                       absl::Span<import::PartialRead> partial_reads = {}) const;

  // Loads each snapshot alone, if `file` stands for a set.
  absl::Status ForEachSnapshotOf(const std::string& file, const TraceVisitor& visit) const;

 private:
  std::vector<import::TraceFile> files_;
  std::map<std::string, import::OverlappingSnapshots> snapshots_;  // by the first one's path
};

}  // namespace gpuscope::cli
