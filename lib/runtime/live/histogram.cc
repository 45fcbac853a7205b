#include "runtime/live/histogram.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/base/casts.h"
#include "core/base/tally.h"

namespace gpuscope::runtime {
namespace {

constexpr int kCountBits = 44;
constexpr uint64_t kCountMask = (uint64_t{1} << kCountBits) - 1;
// A bin's number is the exponent of a double and the first 7 bits of its fraction.
constexpr int kDroppedBits = 52 - 7;

uint64_t NumberOf(int64_t duration_ns) {
  return absl::bit_cast<uint64_t>(static_cast<double>(duration_ns)) >> kDroppedBits;
}

double LowerEdgeNs(uint64_t number) {
  constexpr double kBeyondAnyDurationNs = 0x1p62;
  return absl::bit_cast<double>(
      std::min(number << kDroppedBits, absl::bit_cast<uint64_t>(kBeyondAnyDurationNs)));
}

}  // namespace

void Histogram::AddToBin(uint64_t number, uint64_t count) {
  const Bin empty = number << kCountBits;
  auto bin = absl::c_lower_bound(bins_, empty);
  if (bin == bins_.end() || *bin >> kCountBits != number) bin = bins_.insert(bin, empty);
  *bin += count;
}

void Histogram::Add(int64_t duration_ns) {
  AddToBin(NumberOf(duration_ns) >> doublings_, 1);
  ++count_;
  base::Accumulate(total_ns_, duration_ns);
  min_ns_ = std::min(min_ns_, duration_ns);
  max_ns_ = std::max(max_ns_, duration_ns);
}

void Histogram::Widen() {
  ++doublings_;
  for (const Bin bin : std::exchange(bins_, {})) AddToBin(bin >> kCountBits >> 1, bin & kCountMask);
}

void Histogram::Merge(const Histogram& other) {
  while (doublings_ < other.doublings_) Widen();
  for (const Bin bin : other.bins_) {
    AddToBin(bin >> kCountBits >> (doublings_ - other.doublings_), bin & kCountMask);
  }
  count_ += other.count_;
  base::Accumulate(total_ns_, other.total_ns_);
  min_ns_ = std::min(min_ns_, other.min_ns_);
  max_ns_ = std::max(max_ns_, other.max_ns_);
}

void Histogram::Shrink(size_t max_bins) {
  while (bins_.size() > max_bins) Widen();
}

int64_t Histogram::Percentile(uint64_t percent) const {
  if (count_ == 0) return 0;
  const uint64_t rank = (count_ * percent + 99) / 100;
  if (rank <= 1) return min_ns_;
  if (rank >= count_) return max_ns_;
  auto bin = bins_.begin();
  for (uint64_t seen = *bin & kCountMask; seen < rank;) seen += *++bin & kCountMask;
  const uint64_t number = *bin >> kCountBits;
  const double middle_ns =
      std::sqrt(LowerEdgeNs(number << doublings_) * LowerEdgeNs((number + 1) << doublings_));
  return std::clamp(static_cast<int64_t>(middle_ns), min_ns_, max_ns_);
}

}  // namespace gpuscope::runtime
