// libcuda: virtual memory management.
#include <sys/mman.h>

#include <iterator>

#include "core/devices.h"
#include "core/entry_point.h"
#include "core/memory.h"
#include "core/publish.h"
#include "core/settings.h"

namespace sim {
namespace {

constexpr size_t kGranularityBytes = size_t{2} << 20;
constexpr auto kAllocation = CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
constexpr auto kRelease = CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;

// Whether these calls give MEMORY2 records is not documented, so a setting decides. Physical
// memory has no address, and its handle stands in for one.
void Report(Transaction& machine, VmmRecords moment, CUpti_ActivityMemoryOperationType operation,
            uintptr_t address, uint64_t bytes, Device* device) {
  const Region region{Region::Source::kReserved, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, bytes, device};
  machine.Defer([moment, record = MemoryRecord(operation, address, region)] {
    if (moment == VmmRecords::kAtCreate) LogVirtualMemory(record);
    if (moment == GetSettings().vmm_records) Emit(record);
  });
}

void FreeIfUnused(Transaction& machine, PhysicalMemory& memory) {
  if (!memory.released || memory.mapping_count > 0) return;
  memory.device->used_bytes -= memory.bytes;
  Report(machine, VmmRecords::kAtCreate, kRelease, reinterpret_cast<uintptr_t>(&memory),
         memory.bytes, memory.device);
  machine->physical_memory.Remove(&memory);
}

PhysicalMemory& MemoryOf(Transaction& machine, CUmemGenericAllocationHandle handle) {
  PhysicalMemory& memory = machine->physical_memory.Get(reinterpret_cast<void*>(handle));
  Require(!memory.released);
  return memory;
}

Region& ReservationAround(Transaction& machine, CUdeviceptr address, size_t bytes) {
  const auto next = machine->regions.upper_bound(address);
  Require(next != machine->regions.begin());
  auto& [base, region] = *std::prev(next);
  Require(region.source == Region::Source::kReserved && address + bytes <= base + region.bytes);
  return region;
}

bool IsMapped(Transaction& machine, CUdeviceptr address, size_t bytes) {
  const auto next = machine->mappings.lower_bound(address + bytes);
  if (next == machine->mappings.begin()) return false;
  const auto& [base, mapping] = *std::prev(next);
  return base + mapping.bytes > address;
}

}  // namespace

SIM_DRIVER(cuMemGetAllocationGranularity,
           (size_t * bytes, const CUmemAllocationProp* properties,
            CUmemAllocationGranularity_flags option),
           (bytes, properties, option)) {
  Deref(bytes) = kGranularityBytes;
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemAddressReserve,
           (CUdeviceptr * address, size_t bytes, size_t alignment, CUdeviceptr hint,
            unsigned long long flags),
           (address, bytes, alignment, hint, flags)) {
  Require(address != nullptr && bytes > 0 && bytes % kGranularityBytes == 0);
  Transaction machine;
  *address = ReservePages(bytes, PROT_NONE);
  machine->regions[*address] = {Region::Source::kReserved, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                bytes};
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemAddressFree, (CUdeviceptr address, size_t bytes), (address, bytes)) {
  Transaction machine;
  Require(ReservationAround(machine, address, bytes).bytes == bytes);
  Require(!IsMapped(machine, address, bytes));
  machine->regions.erase(address);
  munmap(reinterpret_cast<void*>(address), bytes);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemCreate,
           (CUmemGenericAllocationHandle * handle, size_t bytes,
            const CUmemAllocationProp* properties, unsigned long long flags),
           (handle, bytes, properties, flags)) {
  Require(handle != nullptr && bytes > 0 && bytes % kGranularityBytes == 0);
  Require(Deref(properties).location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
  Transaction machine;
  Device& device = DeviceAt(machine, properties->location.id);
  Charge(device, bytes);
  PhysicalMemory& memory = machine->physical_memory.Add();
  memory.device = &device;
  memory.bytes = bytes;
  *handle = reinterpret_cast<uintptr_t>(&memory);
  Report(machine, VmmRecords::kAtCreate, kAllocation, *handle, bytes, &device);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemRelease, (CUmemGenericAllocationHandle handle), (handle)) {
  Transaction machine;
  PhysicalMemory& memory = MemoryOf(machine, handle);
  memory.released = true;
  FreeIfUnused(machine, memory);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemMap,
           (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
            unsigned long long flags),
           (address, bytes, offset, handle, flags)) {
  Transaction machine;
  PhysicalMemory& memory = MemoryOf(machine, handle);
  Require(offset == 0 && bytes > 0 && bytes <= memory.bytes && !IsMapped(machine, address, bytes));
  ReservationAround(machine, address, bytes).device = memory.device;
  Require(mprotect(reinterpret_cast<void*>(address), bytes, PROT_READ | PROT_WRITE) == 0);
  machine->mappings[address] = {&memory, bytes};
  ++memory.mapping_count;
  Report(machine, VmmRecords::kAtMap, kAllocation, address, bytes, memory.device);
  return CUDA_SUCCESS;
}

// One call can undo several adjacent mappings.
SIM_DRIVER(cuMemUnmap, (CUdeviceptr address, size_t bytes), (address, bytes)) {
  Transaction machine;
  auto next = machine->mappings.find(address);
  Require(next != machine->mappings.end() && next->second.bytes <= bytes);
  while (next != machine->mappings.end() && next->first + next->second.bytes <= address + bytes) {
    const auto [base, mapping] = *next;
    next = machine->mappings.erase(next);
    madvise(reinterpret_cast<void*>(base), mapping.bytes, MADV_DONTNEED);
    mprotect(reinterpret_cast<void*>(base), mapping.bytes, PROT_NONE);
    Report(machine, VmmRecords::kAtMap, kRelease, base, mapping.bytes, mapping.memory->device);
    --mapping.memory->mapping_count;
    FreeIfUnused(machine, *mapping.memory);
  }
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuMemSetAccess,
           (CUdeviceptr address, size_t bytes, const CUmemAccessDesc* access, size_t count),
           (address, bytes, access, count)) {
  Transaction machine;
  return IsMapped(machine, address, bytes) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace sim
