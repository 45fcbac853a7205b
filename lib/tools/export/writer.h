// Writers for the formats of `gpuscope export`, which docs/reference/formats.md describes.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/chrome/json_stream.h"
#include "core/collectives/clock_alignment.h"
#include "core/model/trace.h"

namespace gpuscope::exporter {

// Where a trace came from, and how it relates to the others in the output.
struct Origin {
  std::string file;
  collectives::ClockOffset offset;  // already applied to the trace
  bool merged = false;              // the output holds other traces too
};

class Writer {
 public:
  virtual ~Writer() = default;
  virtual absl::Status Add(const Origin& origin, model::Trace trace) = 0;
  virtual absl::Status Finish() = 0;
};

// Holds all traces until the end, since the header describes them.
std::unique_ptr<Writer> ChromeWriter(chrome::Sink sink);

// These two are done with each trace when Add returns.
std::unique_ptr<Writer> PerfettoWriter(chrome::Sink sink);
// `path` is an empty file.
absl::StatusOr<std::unique_ptr<Writer>> SqliteWriter(const std::string& path);

}  // namespace gpuscope::exporter
