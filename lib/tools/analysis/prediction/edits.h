// The changes to a program that take more than scaling a task. Detectors and `whatif` share them.
// A call is a position in Graph::calls.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "tools/analysis/prediction/pricer.h"

namespace gpuscope::analysis {

// The calls no longer wait for the GPU. A copy is taken to be made from or to pinned memory. If a
// framework's operator does nothing but copy and wait, as `.item()` does, its host time goes too.
replay::Edit RemoveWaits(const Pricer& pricer, absl::Span<const uint32_t> calls);

// Where devices pass data to each other, what follows a wait probably needs what it waited for, as
// a token needs the one before. So work on other devices still follows the awaited work.
void KeepOrderOfDevices(const Pricer& pricer, absl::Span<const uint32_t> calls, replay::Edit& edit);

// The allocations and frees are no longer made.
replay::Edit RemoveCalls(const replay::Graph& graph, absl::Span<const uint32_t> calls);

// The rows of the scopes that launch something, with those around them, and kNoRow.
absl::flat_hash_set<uint32_t> LaunchingScopes(const Pricer& pricer);

// Replaces a thread's tasks from `begin` up to `end` with one graph launch. Under the unkind
// outlook, long stretches of host code stay, since they may be more than the cost of launching.
void ReplayAsGraph(const replay::Graph& graph, uint32_t begin, uint32_t end, replay::Edit& edit);
// Call once after ReplayAsGraph. Under the unkind outlook a graph's work takes longer, since a
// program must often copy its inputs into place and pad its shapes. Under the kind one, brief
// unexplained delays between its operations go, since the driver may have caused them.
void AddCostOfGraphs(const replay::Graph& graph, replay::Edit& edit);

// Moves the copies and collectives of the calls to a stream of their own. The calls no longer wait
// for them, and nor does a sync that directly follows an upload.
replay::Edit OverlapTransfers(const Pricer& pricer, absl::Span<const uint32_t> calls);

// An eager framework such as PyTorch takes up to this long from one launch to the next.
inline constexpr int64_t kMaxDispatchNs = 500'000;
// The speed of a pinned copy over PCIe 4.
inline constexpr double kHostLinkBytesPerNs = 25;

inline bool IsOnLaunchPath(const replay::Call& call) {
  return call.wait == replay::kNoTask || call.wait_kind == replay::WaitKind::kFullQueue;
}

}  // namespace gpuscope::analysis
