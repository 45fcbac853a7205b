#include "tools/analysis/memory/holders.h"

#include <algorithm>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/names.h"

namespace gpuscope::analysis {
namespace {

uint32_t PathOfAllocation(const model::Trace& trace, uint32_t event) {
  return trace.PathOfScope(trace.memory_scope[event]);
}

// By row of records.memory. Stacks are rate-limited, so an allocation without one borrows the stack
// of the other allocations with the same category, scope and size, if they all have the same stack.
std::vector<uint32_t> StacksOfAllocations(const model::Trace& trace, const MemoryLevels& levels) {
  const std::vector<model::MemoryChange>& changes = trace.memory.changes;
  const auto for_each_allocation = [&](auto visit) {
    for (size_t row = 0; row < changes.size(); ++row) {
      const uint32_t event = changes[row].allocation;
      if (changes[row].frees) continue;
      visit(event, std::tuple(levels.change_category[row], PathOfAllocation(trace, event),
                              changes[row].bytes));
    }
  };
  std::vector<uint32_t> stacks(trace.records.memory.size());
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, int64_t>, uint32_t> common_stacks;
  for_each_allocation([&](uint32_t event, const auto& key) {
    stacks[event] = StackOfAllocation(trace, event);
    if (stacks[event] == 0) return;
    uint32_t& stack = common_stacks.try_emplace(key, stacks[event]).first->second;
    if (stack != stacks[event]) stack = 0;
  });
  for_each_allocation([&](uint32_t event, const auto& key) {
    const auto found = common_stacks.find(key);
    if (stacks[event] == 0 && found != common_stacks.end()) stacks[event] = found->second;
  });
  return stacks;
}

// Replaces each stack with the first that a report shows in the same way. A line of Python reaches
// the allocator by many native paths.
std::vector<uint32_t> MergeAlike(const format::Records& records, std::vector<uint32_t> stacks) {
  absl::flat_hash_map<uint32_t, uint32_t> firsts;
  absl::flat_hash_map<std::vector<std::string>, uint32_t> by_lines;
  for (uint32_t& stack : stacks) {
    const auto [first, is_new] = firsts.try_emplace(stack);
    if (is_new) {
      std::vector<std::string> names;
      for (const model::SourceLine& line : model::BlamedLines(records, stack))
        names.push_back(line.file + model::DistinctPlaceName(line));
      first->second = by_lines.try_emplace(std::move(names), stack).first->second;
    }
    stack = first->second;
  }
  return stacks;
}

std::vector<MemoryHolder> Holders(const model::Trace& trace, const MemoryLevels& levels,
                                  const std::vector<uint32_t>& stacks) {
  std::vector<MemoryHolder> holders;
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, uint32_t>, size_t> positions;
  for (size_t row = 0; row < trace.memory.changes.size(); ++row) {
    const model::MemoryChange& change = trace.memory.changes[row];
    if (change.allocation == model::kEarlierEvent) continue;
    const uint32_t category = levels.change_category[row];
    const uint32_t path = PathOfAllocation(trace, change.allocation);
    const uint32_t stack = stacks[change.allocation];
    const auto [position, added] =
        positions.try_emplace(std::tuple(category, path, stack), holders.size());
    if (added) {
      holders.push_back({category, model::PathName(trace.records, path),
                         model::BlamedLines(trace.records, stack)});
    }
    MemoryHolder& holder = holders[position->second];
    if (change.frees) {
      --holder.live_allocations;
    } else {
      ++holder.allocations;
      ++holder.live_allocations;
    }
    holder.live_bytes += change.bytes;
    holder.peak_bytes = std::max(holder.peak_bytes, holder.live_bytes);
  }
  absl::c_stable_sort(holders, [](const MemoryHolder& a, const MemoryHolder& b) {
    return std::tie(a.live_bytes, a.peak_bytes) > std::tie(b.live_bytes, b.peak_bytes);
  });
  return holders;
}

}  // namespace

uint32_t StackOfAllocation(const model::Trace& trace, uint32_t event) {
  const uint32_t call = trace.memory_call[event];
  const uint32_t own = trace.records.memory[event].stack;
  return own != 0 || call == model::kNoRow ? own : trace.call_stack[call];
}

std::vector<MemoryHolder> HoldersByScope(const model::Trace& trace, const MemoryLevels& levels) {
  return Holders(trace, levels, std::vector<uint32_t>(trace.records.memory.size()));
}

std::vector<MemoryHolder> HoldersByStack(const model::Trace& trace, const MemoryLevels& levels) {
  return Holders(trace, levels, MergeAlike(trace.records, StacksOfAllocations(trace, levels)));
}

}  // namespace gpuscope::analysis
