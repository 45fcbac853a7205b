// Sums up the copies that a set of calls makes.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "core/base/tally.h"
#include "core/model/pageable.h"
#include "tools/analysis/prediction/pricer.h"

namespace gpuscope::analysis {

// The copy between the host and a device that a call made, or null.
inline const format::Shape* HostCopyOf(const Pricer& pricer, const replay::Call& call) {
  if (call.operations == 0 || call.info.role == cuda_api::CallRole::kLaunchGraph) return nullptr;
  const replay::Task& task = pricer.graph.tasks[call.first_operation];
  const bool is_host_copy =
      task.engine == replay::Engine::kUpload || task.engine == replay::Engine::kDownload;
  return is_host_copy ? &pricer.trace.ShapeOf(pricer.trace.records.operations[task.operation])
                      : nullptr;
}

// `calls` are positions in Graph::calls. Empty if fewer than half of them make such a copy.
inline std::optional<evidence::HostCopies> DescribeCopies(const Pricer& pricer,
                                                          absl::Span<const uint32_t> calls) {
  evidence::HostCopies copies;
  absl::btree_map<uint64_t, uint64_t> by_size;
  uint64_t uploads = 0;
  for (const uint32_t position : calls) {
    const replay::Call& call = pricer.graph.calls[position];
    const format::Shape* const shape = HostCopyOf(pricer, call);
    if (shape == nullptr) continue;
    ++copies.count;
    ++by_size[shape->bytes];
    uploads += pricer.graph.tasks[call.first_operation].engine == replay::Engine::kUpload ? 1 : 0;
    copies.pageable_count += model::IsPageableCopy(*shape) ? 1 : 0;
    copies.pinned_count +=
        shape->source_kind == pb::MEMORY_PINNED || shape->destination_kind == pb::MEMORY_PINNED ? 1
                                                                                                : 0;
  }
  if (copies.count == 0 || 2 * copies.count < calls.size()) return std::nullopt;
  copies.usual_bytes = base::KeyOfLargest(by_size);
  copies.usual_count = by_size[copies.usual_bytes];
  copies.is_upload = 2 * uploads > copies.count;
  return copies;
}

}  // namespace gpuscope::analysis
