// Finds the times at which a program is known to have paused: to load code, or to collect garbage.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "core/base/clock.h"
#include "core/model/interval_set.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

// A first launch that takes this long is loading its kernel, even if no record says so.
inline constexpr int64_t kMinLoadingNs = base::kMillisecondNs;

// When CUPTI reported that it was loading or compiling code.
model::IntervalSet LoadingTimes(const format::Records& records);

// The rows of the calls that launch a kernel for the first time.
absl::flat_hash_set<uint32_t> FirstLaunches(const model::Trace& trace);

// A collection holds the GIL, so it stops the Python code of every thread.
model::IntervalSet GarbageCollections(const model::Trace& trace);

}  // namespace gpuscope::analysis
