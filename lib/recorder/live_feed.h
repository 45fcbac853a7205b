// Turns the flusher's batches into live figures.
#pragma once

#include <cstddef>

#include "base/settings.h"
#include "format/records.h"
#include "recorder/captures.h"
#include "recorder/schedule.h"

namespace gpuscope::recorder {

// The flusher owns it. Recorder::live() hands it to gpuscope_stats_take, on any thread.
class LiveFeed {
 public:
  // `budget_bytes` is an eighth of GPUSCOPE_MEMORY, used only once figures have been asked for.
  LiveFeed(const base::Settings& /*settings*/, size_t /*budget_bytes*/,
           const Schedule& /*schedule*/) {}

  // For the flusher: every batch, once, before Captures::Write adds older rows to it.
  void Add(const pb::State& /*state*/, const format::Records& /*batch*/,
           const format::Records& /*open_scopes*/, const Progress& /*progress*/) {}

  // For the exiting thread, after the flusher has finished. It has a deadline.
  void Finish() {}
};

}  // namespace gpuscope::recorder
