// Turns the counts of losses that any thread may add to into rows of the batch, with the times that
// decide which captures they belong to.
#pragma once

#include <array>
#include <cstdint>

#include "core/base/loss.h"
#include "core/events/host_decoder.h"
#include "runtime/capture/schedule.h"
#include "runtime/cupti/session.h"

namespace gpuscope::runtime {

// For the flusher. The clock must have been read after the edge, or after the counts.
class LossCollector {
 public:
  using Counts = std::array<uint64_t, base::kLossKinds>;

  LossCollector(const base::LossCounters& losses, const CuptiSession& cupti,
                events::HostDecoder& decoder, events::TraceClock& clock)
      : losses_(losses),
        cupti_(cupti),
        decoder_(decoder),
        clock_(clock),
        period_start_ticks_(clock.latest().ticks) {}

  // Adds the drops between the edge before and this one.
  void AddDrops(const Schedule::Edge& edge);

  // The other losses since the last call, which are not tied to the edges.
  Counts TakeOthers();
  // They came after `from_ticks`, and are counted in every capture that has run since.
  void AddOthers(const Counts& counts, uint64_t from_ticks);

  // How much of each count has been taken.
  const Counts& taken() const { return taken_; }

 private:
  const base::LossCounters& losses_;
  const CuptiSession& cupti_;
  events::HostDecoder& decoder_;
  events::TraceClock& clock_;
  Counts taken_{};
  uint64_t period_start_ticks_;
  uint64_t start_or_stop_ticks_ = 0;  // of the latest
};

}  // namespace gpuscope::runtime
