// Reads NVTX's extended payloads, such as NCCL's, by the schemas that their sender registered.
//
// Only numbers, enumerations and text that lie within the payload are read: no pointer in it is
// followed. Nothing here locks or allocates.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/types/span.h"
#include "gpuscope/c_api.h"

struct nvtxPayloadData_v1;
struct nvtxPayloadEnumAttr_v1;
struct nvtxPayloadSchemaAttr_v1;

namespace gpuscope::runtime {

inline constexpr size_t kMaxPayloadFields = 16;

// Each copies the description and returns its id, or 0 if it is unusable or there is no room.
uint64_t RegisterPayloadSchema(uint32_t domain, const nvtxPayloadSchemaAttr_v1* schema);
uint64_t RegisterPayloadEnum(uint32_t domain, const nvtxPayloadEnumAttr_v1* enumeration);

// Returns how many arguments it filled in. Their text lasts as long as the payloads.
size_t DecodePayloads(uint32_t domain, const nvtxPayloadData_v1* payloads, size_t count,
                      absl::Span<gpuscope_arg> arguments);

}  // namespace gpuscope::runtime
