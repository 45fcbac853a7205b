// Chooses the step that best shows what a fix gains.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/replay/schedule.h"

namespace gpuscope::analysis {

struct ChosenSpan : replay::Span {
  uint32_t last_step = model::kNoRow;  // differs from `step` if it covers several
};

// Half of all the gain comes from steps that gain no more than the one chosen. So if 3 steps of 100
// gain 50 ms each and the rest nothing, it is one of the 3. Empty if no step gains anything.
//
// A step takes no time once all its work runs beside that of earlier steps. To show where the work
// went, the span then covers the steps around it too.
std::optional<ChosenSpan> TypicalSpan(const replay::Graph& graph, const replay::Schedule& before,
                                      const replay::Schedule& after);

}  // namespace gpuscope::analysis
