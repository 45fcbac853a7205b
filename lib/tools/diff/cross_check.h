// Checks a verdict against other ways of reading the same traces, above all the whole run's time.
#pragma once

#include "tools/diff/comparison.h"
#include "tools/diff/mix.h"
#include "tools/diff/pairing.h"

namespace gpuscope::diff {

// Whether `other`, a second estimate of `ratio`, rules out the verdict that `ratio` gave.
bool Contradicts(double other, double ratio, Verdict verdict);

// Sets the whole run's, hidden and rival ratios. If a check fails, makes the verdict inconclusive
// and gives the reason. `mean_ratio` is that of the plain means for an equal mix.
void CrossCheck(const Side& before, const Side& after, const Pairing& pairing, const EqualMix& mix,
                double mean_ratio, Comparison& comparison);

}  // namespace gpuscope::diff
