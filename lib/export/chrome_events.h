// Writes the events of one trace, in the dialect of PyTorch's profiler.
#pragma once

#include <cstdint>

#include "export/chrome_layout.h"
#include "export/json_stream.h"
#include "model/trace.h"

namespace gpuscope::exporter {

struct EventContext {
  int64_t base_ns;     // the file's time 0
  uint64_t id_offset;  // keeps the flow and correlation ids of merged traces apart
};

// Each event is preceded by a comma.
void WriteEvents(const model::Trace& trace, const Layout& layout, EventContext context,
                 JsonStream& out);

}  // namespace gpuscope::exporter
