#include "cupti/external_ids.h"

#include <memory>

namespace sim {
namespace {

struct ExternalId {
  uint64_t id;
  ExternalId* below;
};

// Plain pointers, which stay valid for CUDA calls from the destructors of other thread-locals.
thread_local ExternalId* external_id_tops[CUPTI_EXTERNAL_CORRELATION_KIND_SIZE];

}  // namespace

void PushExternalId(CUpti_ExternalCorrelationKind kind, uint64_t id) {
  external_id_tops[kind] = new ExternalId{id, external_id_tops[kind]};
}

std::optional<uint64_t> PopExternalId(CUpti_ExternalCorrelationKind kind) {
  const std::unique_ptr<ExternalId> top(external_id_tops[kind]);
  if (top == nullptr) return std::nullopt;
  external_id_tops[kind] = top->below;
  return top->id;
}

std::vector<CUpti_ActivityExternalCorrelation> ExternalIdRecords(uint32_t correlation) {
  std::vector<CUpti_ActivityExternalCorrelation> records;
  for (int kind = 0; kind < CUPTI_EXTERNAL_CORRELATION_KIND_SIZE; ++kind) {
    if (external_id_tops[kind] == nullptr) continue;
    CUpti_ActivityExternalCorrelation& record = records.emplace_back();
    record.kind = CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION;
    record.externalKind = static_cast<CUpti_ExternalCorrelationKind>(kind);
    record.externalId = external_id_tops[kind]->id;
    record.correlationId = correlation;
  }
  return records;
}

}  // namespace sim
