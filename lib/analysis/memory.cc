#include "analysis/memory.h"

#include <algorithm>
#include <tuple>

#include "absl/algorithm/container.h"
#include "analysis/tally.h"

namespace gpuscope::analysis {

std::vector<Finding> MeasureMemory(const Subject& subject, MemorySummary& summary) {
  const model::Trace& trace = subject.trace;
  std::vector<MemoryUse> uses;
  uses.reserve(trace.memory.accounts.size());
  for (const model::MemoryAccount& account : trace.memory.accounts)
    uses.emplace_back().account = account;
  for (const model::MemoryChange& change : trace.memory.changes) {
    MemoryUse& use = uses[change.account];
    ++(change.frees ? use.frees : use.allocations);
    if (!change.frees) Accumulate(use.allocated_bytes, change.bytes);
    use.account.bytes += change.bytes;
    use.peak_bytes = std::max(use.peak_bytes, use.account.bytes);
  }
  absl::c_sort(uses, [](const MemoryUse& a, const MemoryUse& b) {
    return std::tie(a.account.device, a.account.kind, a.account.allocator) <
           std::tie(b.account.device, b.account.kind, b.account.allocator);
  });
  for (MemoryUse& use : uses) summary.uses.emplace_back(std::move(use)).process = subject.process;
  return {};
}

}  // namespace gpuscope::analysis
