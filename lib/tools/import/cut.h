// Cuts a trace down to a time window, for --from and --to.
#pragma once

#include "core/model/trace.h"

namespace gpuscope::import {

// Keeps what overlaps [from_ns, to_ns). Scopes are clipped; calls and operations keep their true
// times. An operation whose launch is cut away keeps its path. Memory that is live at the start
// stays counted.
void CutTrace(model::Trace& trace, model::Window window);

}  // namespace gpuscope::import
