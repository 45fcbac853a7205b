// Writes Chrome's JSON trace format, as Perfetto and PyTorch's tools read it.
// docs/reference/formats.md has the rules that the output keeps.
#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/chrome/json_stream.h"
#include "core/collectives/clock_alignment.h"
#include "core/model/trace.h"

namespace gpuscope::chrome {

// Writes one or more traces as one file. `offsets`, if given, say how each trace has already been
// shifted in time.
absl::Status WriteChromeTrace(absl::Span<const model::Trace> traces, Sink sink,
                              absl::Span<const collectives::ClockOffset> offsets = {});

}  // namespace gpuscope::chrome
