#include "runtime/live/program_tracker.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/base/casts.h"
#include "absl/numeric/bits.h"
#include "core/base/loss.h"
#include "core/base/text.h"
#include "runtime/live/labels.h"

namespace gpuscope::runtime {
namespace {

constexpr size_t kBudgetBytesPerCounter = 4096;
constexpr size_t kBudgetBytesPerSlot = 32;  // 17, and half as much again while the table grows

// A table that is at most three quarters full reuses its deleted slots, and does not grow.
size_t MaxBlocks(size_t budget_bytes) {
  return absl::bit_floor(budget_bytes / kBudgetBytesPerSlot) / 4 * 3;
}

// The entry for a name of the program's; null if it is new and there is no room. Names that differ
// only in invalid bytes share an entry, since they would share a series.
template <class Value>
Value* EntryFor(absl::string_view name, size_t max_entries, std::map<std::string, Value>& entries) {
  std::string label = base::ValidUtf8(name);
  const uint64_t fingerprint = Fingerprint(label);
  label = Shortened(std::move(label), fingerprint);
  if (entries.size() >= max_entries && entries.count(label) == 0) return nullptr;
  return &entries[label];
}

}  // namespace

ProgramTracker::ProgramTracker(size_t budget_bytes)
    : max_counters_(
          std::clamp(budget_bytes / kBudgetBytesPerCounter, size_t{16}, kMaxLiveCounters)),
      max_allocators_(std::clamp(max_counters_ / 4, size_t{8}, kMaxLiveAllocators)),
      max_blocks_(MaxBlocks(budget_bytes)) {}

const ProgramFigures& ProgramTracker::Add(const format::Records& batch, int64_t until_ns) {
  AddCounters(batch);
  QueueBlockEvents(batch);
  absl::c_stable_sort(waiting_, [](const auto& a, const auto& b) { return a.time_ns < b.time_ns; });
  const auto kept = static_cast<std::ptrdiff_t>(std::min(waiting_.size(), max_blocks_ / 4));
  const auto cut =
      std::partition_point(waiting_.end() - kept, waiting_.end(),
                           [&](const auto& event) { return event.time_ns < until_ns; });
  std::for_each(waiting_.begin(), cut, [&](const BlockEvent& event) { Apply(event); });
  waiting_ = std::vector(cut, waiting_.end());
  for (const format::Loss& loss : batch.losses) {
    figures_.tracked_incomplete |=
        batch.strings[loss.reason] == base::LossName(base::Loss::kHostBufferFull);
  }
  return figures_;
}

void ProgramTracker::AddCounters(const format::Records& batch) {
  struct Latest {
    const format::Counter* counter = nullptr;
    uint64_t updates = 0;
  };
  if (batch.counters.empty()) return;
  std::vector<Latest> by_name(batch.strings.size());
  for (const format::Counter& counter : batch.counters) {
    Latest& latest = by_name[counter.name];
    if (latest.updates++ == 0 || counter.time_ns >= latest.counter->time_ns) {
      latest.counter = &counter;
    }
  }
  for (const auto& [counter, updates] : by_name) {
    if (counter == nullptr) continue;
    double* const value = EntryFor(batch.strings[counter->name], max_counters_, figures_.counters);
    if (value == nullptr) {
      figures_.overflow_updates += updates;
    } else if (int64_t& updated_ns = updated_ns_[value]; counter->time_ns >= updated_ns) {
      updated_ns = counter->time_ns;
      *value = absl::bit_cast<double>(counter->value_bits);
    }
  }
}

void ProgramTracker::QueueBlockEvents(const format::Records& batch) {
  absl::flat_hash_map<uint32_t, std::optional<uint32_t>> allocators;  // by name
  for (const format::MemoryEvent& event : batch.memory) {
    if (event.kind != pb::MEMORY_TRACKED) continue;
    const auto [entry, is_new] = allocators.try_emplace(event.allocator);
    std::optional<uint32_t>& allocator = entry->second;
    if (uint64_t* const bytes = is_new ? EntryFor(batch.strings[event.allocator], max_allocators_,
                                                  figures_.tracked_bytes)
                                       : nullptr) {
      allocator =
          static_cast<uint32_t>(absl::c_find(allocator_bytes_, bytes) - allocator_bytes_.begin());
      if (*allocator == allocator_bytes_.size()) allocator_bytes_.push_back(bytes);
    }
    if (!allocator) {
      figures_.tracked_incomplete = true;
      continue;
    }
    waiting_.push_back({event.time_ns, event.address, event.bytes, *allocator,
                        event.action == pb::MEMORY_ALLOCATE});
  }
}

void ProgramTracker::Apply(const BlockEvent& event) {
  // One word for both, to halve the table. The offsets of two allocators differ by over 2^56.
  const uint64_t key = event.address + event.allocator * 0x9e3779b97f4a7c15;
  uint64_t& live_bytes = *allocator_bytes_[event.allocator];
  // An address that is allocated again must have been freed unseen.
  if (const auto block = block_bytes_.find(key); block != block_bytes_.end()) {
    live_bytes -= block->second;
    block_bytes_.erase(block);
  }
  if (!event.allocates) return;
  if (block_bytes_.size() >= max_blocks_ || event.bytes > UINT64_MAX - live_bytes) {
    figures_.tracked_incomplete = true;
    return;
  }
  block_bytes_[key] = event.bytes;
  live_bytes += event.bytes;
}

}  // namespace gpuscope::runtime
