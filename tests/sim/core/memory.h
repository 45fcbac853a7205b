// Allocations, copies and fills. Device memory is host memory, reserved lazily.
#pragma once

#include <cstdint>
#include <utility>

#include "core/machine.h"

namespace sim {

// Address space that costs nothing until it is written. `protection` is as for mmap.
uintptr_t ReservePages(uint64_t bytes, int protection);

// The region that holds `address`, with its first address. Null for pageable memory.
const std::pair<const uintptr_t, Region>* RegionAround(Transaction& machine, uintptr_t address);

// Counts `bytes` against the device, or fails the call if they do not fit.
void Charge(Device& device, uint64_t bytes);

// The record of an allocation or release by the current call.
CUpti_ActivityMemory4 MemoryRecord(CUpti_ActivityMemoryOperationType operation, uintptr_t address,
                                   const Region& region);

uintptr_t Allocate(CUpti_ActivityMemoryKind kind, uint64_t bytes);
uintptr_t AllocateFromPool(uint64_t bytes, CUstream stream);

// Waits for the device, unless the memory came from a pool. `on_host` must match the allocation.
void Free(uintptr_t address, bool on_host);
void FreeOnStream(uintptr_t address, CUstream stream);

void TrimPool(Transaction& machine, Device& device, uint64_t keep_bytes);

// Only the addresses and pitches of `copy` need be set. Blocks wherever CUDA would.
void IssueCopy(Copy copy, CUstream stream);
void IssueCopy(uintptr_t to, uintptr_t from, uint64_t bytes, CUstream stream, bool async);
void IssueFill(uintptr_t address, uint8_t value, uint64_t bytes, CUstream stream, bool async);

}  // namespace sim
