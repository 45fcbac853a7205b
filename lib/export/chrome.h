// Chrome's JSON trace format, as Perfetto and PyTorch's tools read it. docs/chrome-trace.md has the
// rules that it keeps.
#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "export/json_stream.h"
#include "model/clock_alignment.h"
#include "model/trace.h"

namespace gpuscope::exporter {

// Writes one or more traces as one file. `offsets`, if given, say how each has been moved.
absl::Status WriteChromeTrace(absl::Span<const model::Trace> traces, Sink sink,
                              absl::Span<const model::ClockOffset> offsets = {});

}  // namespace gpuscope::exporter
