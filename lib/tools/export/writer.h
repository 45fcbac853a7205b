// Writers for the formats of `gpuscope export`, which docs/reference/formats.md describes.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/chrome/json_stream.h"
#include "core/collectives/clock_alignment.h"
#include "core/model/trace.h"
#include "tools/analysis/unreadable_file.h"

namespace gpuscope::exporter {

using SnapshotVisitor = std::function<void(const std::string& file, model::Trace&& snapshot)>;

// Where a trace came from, and how it relates to the others in the output.
struct Origin {
  std::string file;
  collectives::ClockOffset offset;  // already applied to the trace
  bool merged = false;              // the output holds other traces too
  // If the trace was merged from overlapping snapshots, loads each alone, cut to the window.
  std::function<absl::Status(model::Window, const SnapshotVisitor&)> for_each_snapshot = {};
};

class Writer {
 public:
  virtual ~Writer() = default;
  virtual absl::Status Add(const Origin& origin, model::Trace trace) = 0;
  // The files of the folders that gave no trace. The first trace's losses already count them.
  virtual void AddUnreadable(const std::vector<analysis::UnreadableFile>& /*files*/) {}
  virtual absl::Status Finish() = 0;
};

// Holds all traces until the end, since the header describes them.
std::unique_ptr<Writer> ChromeWriter(chrome::Sink sink);

// These two are done with each trace when Add returns.
std::unique_ptr<Writer> PerfettoWriter(chrome::Sink sink);
// `path` is an empty file. If `step` is empty, steps are found from each trace.
absl::StatusOr<std::unique_ptr<Writer>> SqliteWriter(const std::string& path,
                                                     const std::string& step = "");

}  // namespace gpuscope::exporter
