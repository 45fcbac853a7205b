// Compares two sides by --by and --percentile.
//
// Steps with one value of the argument form a class. Only the classes that both sides have are
// compared, and each weighs the same on both, so a side that had more traffic is no slower for it.
#pragma once

#include "tools/diff/comparison.h"

namespace gpuscope::diff {

// Both sides were made with one choice of steps, which is not empty.
Comparison CompareChosenSteps(Side before, Side after);

}  // namespace gpuscope::diff
