#include "runtime/flight/earlier_allocations.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/format/copier.h"
#include "core/model/memory_ledger.h"

namespace gpuscope::runtime {
namespace {

using format::MemoryEvent;
using format::Records;

// Sorts records.memory, and returns for each row whether it is an allocation that was never freed.
std::vector<bool> FindLive(Records& records) {
  std::vector<bool> live(records.memory.size());
  for (const model::MemoryChange& change : model::MemoryLedger().Replay(records).changes) {
    live[change.allocation] = !change.frees;
  }
  return live;
}

// Clears `keep` for all but the `max_count` largest marked events. Returns how many it cleared.
size_t KeepLargest(const std::vector<MemoryEvent>& events, size_t max_count,
                   std::vector<bool>& keep) {
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < events.size(); ++row) {
    if (keep[row]) rows.push_back(row);
  }
  if (rows.size() <= max_count) return 0;
  const auto cut = rows.begin() + static_cast<std::ptrdiff_t>(max_count);
  std::nth_element(rows.begin(), cut, rows.end(),
                   [&](uint32_t a, uint32_t b) { return events[a].bytes > events[b].bytes; });
  std::for_each(cut, rows.end(), [&](uint32_t row) { keep[row] = false; });
  return rows.size() - max_count;
}

// VMM memory lives as long as it has a handle or a mapping. The retains, releases and mappings of a
// kept allocation are kept too, or a later release or unmap would be misread.
void KeepVmmReferences(const std::vector<MemoryEvent>& events, std::vector<bool>& keep) {
  absl::flat_hash_map<uint64_t, std::vector<size_t>> retains;  // by the handles that are kept
  absl::btree_map<uint64_t, size_t> mappings;                  // by address
  for (size_t row = 0; row < events.size(); ++row) {
    const MemoryEvent& event = events[row];
    if (event.kind != pb::MEMORY_VMM && event.kind != pb::MEMORY_VMM_HOST) continue;
    if (event.action == pb::MEMORY_ALLOCATE) {
      retains.erase(event.handle);
      if (keep[row]) retains.try_emplace(event.handle);
    } else if (event.action == pb::MEMORY_UNMAP) {
      auto mapping = mappings.lower_bound(event.address);
      while (mapping != mappings.end() && mapping->first - event.address < event.bytes) {
        keep[mapping->second] = false;
        mapping = mappings.erase(mapping);
      }
    } else if (const auto handle = retains.find(event.handle); handle != retains.end()) {
      std::vector<size_t>& rows = handle->second;
      keep[row] = event.action != pb::MEMORY_FREE || rows.empty();
      if (event.action == pb::MEMORY_MAP) mappings[event.address] = row;
      if (event.action == pb::MEMORY_RETAIN) rows.push_back(row);
      if (keep[row]) continue;
      keep[rows.back()] = false;  // this free undid that retain
      rows.pop_back();
    }
  }
}

template <class Keep>
void CopyByTime(const Records& from, Records& to, Keep keep) {
  format::Copier copier(from, to);
  copier.CopyTable(&Records::memory, [&](const auto& row) { return keep(row.time_ns); });
  copier.CopyTable(&Records::call_stacks, [&](const auto& row) { return keep(row.time_ns); });
}

}  // namespace

EarlierAllocations EarlierAllocations::Copy() const {
  EarlierAllocations copy(budget_bytes_);
  format::CopyAll(log_, copy.log_);
  copy.forgotten_ = forgotten_;
  return copy;
}

void EarlierAllocations::Add(const Records& records, int64_t before_ns, int64_t settled_ns) {
  CopyByTime(records, log_, [&](int64_t ns) { return ns < before_ns; });
  if (log_.MemoryBytes() <= budget_bytes_) return;
  Compact(settled_ns);
  // Still too large, so compact the unsettled events too. An allocation that arrives after its free
  // will then seem live.
  if (log_.MemoryBytes() > budget_bytes_ / 8 * 7) Compact(format::kMaxTimeNs);
}

const Records& EarlierAllocations::Finish() {
  Compact(format::kMaxTimeNs);
  return log_;
}

void EarlierAllocations::Compact(int64_t settled_ns) {
  Records settled;
  format::Copier(log_, settled).CopyTable(&Records::memory, [&](const MemoryEvent& row) {
    return row.time_ns < settled_ns;
  });
  std::vector<bool> keep = FindLive(settled);
  Records kept;
  // Stacks and names take room as well, so the count that fits is found by trying.
  for (size_t max_count = budget_bytes_ / 2 / sizeof(MemoryEvent);; max_count /= 2) {
    forgotten_ += KeepLargest(settled.memory, max_count, keep);
    std::vector<bool> rows = keep;
    KeepVmmReferences(settled.memory, rows);
    kept = {};
    format::Copier(settled, kept).CopyTable(&Records::memory, [&](const MemoryEvent& row) {
      return rows[&row - settled.memory.data()];
    });
    absl::flat_hash_set<uint64_t> calls;
    for (const MemoryEvent& row : kept.memory) calls.insert(row.correlation);
    format::Copier(log_, kept).CopyTable(&Records::call_stacks, [&](const format::CallStack& row) {
      return row.time_ns < settled_ns && calls.contains(row.correlation);
    });
    if (max_count == 0 || kept.MemoryBytes() <= budget_bytes_ / 4 * 3) break;
  }
  // A call's stack is taken before its memory event, so the stack can be settled while the event is
  // not.
  absl::flat_hash_set<uint64_t> later_calls;
  for (const MemoryEvent& row : log_.memory) {
    if (row.time_ns >= settled_ns) later_calls.insert(row.correlation);
  }
  format::Copier(log_, kept).CopyTable(&Records::call_stacks, [&](const format::CallStack& row) {
    return row.time_ns < settled_ns && later_calls.contains(row.correlation);
  });
  CopyByTime(log_, kept, [&](int64_t ns) { return ns >= settled_ns; });
  log_ = std::move(kept);
}

}  // namespace gpuscope::runtime
