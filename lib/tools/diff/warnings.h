// Says why a comparison may mislead.
#pragma once

#include "tools/diff/comparison.h"
#include "tools/diff/pairing.h"

namespace gpuscope::diff {

// Also gives an inconclusive verdict its reason, if it has none yet, and lists unreadable files.
void AddWarnings(const Side& before, const Side& after, const Pairing& pairing,
                 Comparison& comparison);

}  // namespace gpuscope::diff
