#include "runtime/process/loss_collector.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuscope::runtime {

using base::Loss;

void LossCollector::AddDrops(const Schedule::Edge& edge) {
  if (edge.ticks == 0) return;
  for (size_t i = 0; i < edge.drops.size(); ++i) {
    const Loss loss = kDrops[i];
    const uint64_t count =
        edge.drops[i] - std::exchange(taken_[static_cast<size_t>(loss)], edge.drops[i]);
    if (count == 0) continue;
    int64_t from_ns = clock_.FromTicks(period_start_ticks_);
    if (loss == Loss::kCuptiDropped) {
      // CUPTI is asked for its count at each flush, and at each start and stop once it has been
      // refused a buffer. Without a refusal the cause lies inside CUPTI, and the count may be late.
      const bool was_asked = cupti_.ever_refused_buffer() && start_or_stop_ticks_ != 0;
      from_ns = std::max(from_ns - kCuptiFlushPeriodNs,
                         was_asked ? clock_.FromTicks(start_or_stop_ticks_) : 0);
    }
    // The row ends before the edge, so that a capture which starts there does not get it.
    decoder_.AddLoss(loss, count, from_ns, clock_.FromTicks(edge.ticks) - 1);
  }
  period_start_ticks_ = edge.ticks;
  if (edge.kind != Schedule::Edge::kNow) start_or_stop_ticks_ = edge.ticks;
}

LossCollector::Counts LossCollector::TakeOthers() {
  Counts counts{};
  for (size_t kind = 0; kind < counts.size(); ++kind) {
    const auto loss = static_cast<Loss>(kind);
    if (absl::c_linear_search(kDrops, loss)) continue;
    const uint64_t total = losses_.Total(loss);
    counts[kind] = total - std::exchange(taken_[kind], total);
  }
  return counts;
}

void LossCollector::AddOthers(const Counts& counts, uint64_t from_ticks) {
  for (size_t kind = 0; kind < counts.size(); ++kind) {
    const auto loss = static_cast<Loss>(kind);
    if (counts[kind] == 0) continue;
    int64_t from_ns = clock_.FromTicks(
        loss == Loss::kCuptiFailed ? std::min(from_ticks, cupti_.taken_over_ticks()) : from_ticks);
    if (loss == Loss::kAttachedLate) from_ns = clock_.Origin();
    // These are counted only when CUPTI is flushed.
    if (loss == Loss::kCuptiOverBudget) from_ns -= kCuptiFlushPeriodNs;
    decoder_.AddLoss(loss, counts[kind], from_ns, clock_.latest_ns());
  }
}

}  // namespace gpuscope::runtime
