// For the scenarios that link the library.
#pragma once

#include <gpuscope/gpuscope.h>

#include "programs/scenario.h"

// One flush can run out of time on a busy machine.
inline void FlushUntilDone() {
  for (int tries = 0; !gpuscope::Flush(); ++tries) Require(tries < 30, "a flush succeeds");
}
