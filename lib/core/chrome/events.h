// Writes the events of one trace as Chrome JSON, in the dialect of PyTorch's profiler.
#pragma once

#include <cstdint>

#include "core/chrome/json_stream.h"
#include "core/chrome/layout.h"
#include "core/model/trace.h"

namespace gpuscope::chrome {

struct EventContext {
  int64_t base_ns;     // the file's time 0
  uint64_t id_offset;  // keeps the flow and correlation ids of merged traces apart
};

// Each event is preceded by a comma.
void WriteEvents(const model::Trace& trace, const Layout& layout, EventContext context,
                 JsonStream& out);

}  // namespace gpuscope::chrome
