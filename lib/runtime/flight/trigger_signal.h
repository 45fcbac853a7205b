// Catches the signal that asks for a snapshot, and still runs the host's own handler for it.
#pragma once

#include <cstdint>

namespace gpuscope::runtime {

// Puts the library's handler in front of the host's, unless it already is or the host ignores
// the signal. Call it regularly, since
// the host may install a handler at any time, but from one thread at a time.
void WatchSignal(int signal);

// The ticks at which the signal first came since the last call; 0 if it did not.
uint64_t TakeSignalTicks();

}  // namespace gpuscope::runtime
