// The signal that asks for a snapshot. The host's handler for it still runs.
#pragma once

#include <cstdint>

namespace gpuscope::runtime {

// Puts the library's handler in front of whichever is there, unless it already is. Call it again
// and again, since the host may install one at any time, but from one thread at a time.
void WatchSignal(int signal);

// The ticks at which the signal first came since the last call; 0 if it did not.
uint64_t TakeSignalTicks();

}  // namespace gpuscope::runtime
