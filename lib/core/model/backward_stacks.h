// Gives the calls of PyTorch's backward pass the line of Python that started it. Their own threads
// run no Python, but samples show where the calling thread waits meanwhile.
#pragma once

#include "core/model/trace.h"

namespace gpuscope::model {

// Adds those frames as the callers of the stacks of autograd threads. If the samples show backward
// passes from several places, it adds none.
void AddCallersOfBackward(Trace& trace);

}  // namespace gpuscope::model
