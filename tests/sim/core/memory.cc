#include "core/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <memory>
#include <vector>

#include "core/backlog.h"
#include "core/devices.h"
#include "core/graphs.h"
#include "core/publish.h"
#include "core/settings.h"
#include "core/streams.h"

namespace sim {
namespace {

constexpr uint64_t kPoolStepBytes = uint64_t{32} << 20;

uint64_t WholePoolSteps(uint64_t bytes) {
  return (bytes + kPoolStepBytes - 1) / kPoolStepBytes * kPoolStepBytes;
}

void EmitPool(Transaction& machine, const Device& device,
              CUpti_ActivityMemoryPoolOperationType operation, uint64_t keep_bytes) {
  CUpti_ActivityMemoryPool3 record{};
  record.kind = CUPTI_ACTIVITY_KIND_MEMORY_POOL;
  record.memoryPoolOperationType = operation;
  record.memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL;
  record.correlationId = CurrentCall().correlation;
  record.processId = getpid();
  record.deviceId = device.ordinal;
  record.minBytesToKeep = keep_bytes;
  record.address = reinterpret_cast<uintptr_t>(&device.pool);
  record.size = device.pool.size_bytes;
  record.releaseThreshold = device.pool.release_threshold_bytes;
  record.timestamp = CuptiNowNs();
  record.utilizedSize = device.pool.used_bytes;
  machine.Defer([record] { Emit(record); });
}

void Report(Transaction& machine, CUpti_ActivityMemoryOperationType operation, uintptr_t address,
            const Region& region, const Stream* stream) {
  CUpti_ActivityMemory4 record = MemoryRecord(operation, address, region);
  if (stream != nullptr) record.streamId = stream->id;
  if (region.source == Region::Source::kPool) {
    const Device::Pool& pool = region.device->pool;
    record.isAsync = 1;
    record.memoryPoolConfig.memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL;
    record.memoryPoolConfig.address = reinterpret_cast<uintptr_t>(&pool);
    record.memoryPoolConfig.releaseThreshold = pool.release_threshold_bytes;
    record.memoryPoolConfig.pool.size = pool.size_bytes;
    record.memoryPoolConfig.utilizedSize = pool.used_bytes;
  }
  machine.Defer([record]() mutable {
    record.timestamp = CuptiNowNs();  // After any wait for the device.
    Publish(record);
  });
}

uintptr_t AddRegion(Transaction& machine, const Region& region, const Stream* stream) {
  const uintptr_t address = ReservePages(region.bytes, PROT_READ | PROT_WRITE);
  machine->regions[address] = region;
  Report(machine, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION, address, region, stream);
  return address;
}

Region AllocationAt(Transaction& machine, uintptr_t address, bool on_host) {
  const auto found = machine->regions.find(address);
  Require(found != machine->regions.end());
  const Region& region = found->second;
  Require(region.source == Region::Source::kMalloc || region.source == Region::Source::kPool);
  Require(on_host == (region.kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED));
  return region;
}

void RemoveRegion(Transaction& machine, uintptr_t address, const Region& region, Stream* stream) {
  machine->regions.erase(address);
  if (region.source == Region::Source::kPool) {
    region.device->pool.used_bytes -= region.bytes;
  } else if (region.kind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE) {
    region.device->used_bytes -= region.bytes;
  }
  Report(machine, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE, address, region, stream);
  // Last, so that the address is not reused before its release has been stamped.
  const auto unmap = [address, bytes = region.bytes](Transaction& now) {
    now.Defer([address, bytes] { munmap(reinterpret_cast<void*>(address), bytes); });
    return uint64_t{0};
  };
  if (stream != nullptr) {
    InOrder(machine, *stream, unmap);  // A held copy may still need the pages.
  } else {
    unmap(machine);
  }
}

void CaptureMemoryStep(Transaction& machine, const Stream& stream,
                       CUpti_ActivityMemoryOperationType operation, uintptr_t address) {
  const auto found = machine->regions.find(address);
  Require(found != machine->regions.end() && found->second.source == Region::Source::kGraph);
  CUpti_ActivityMemory4 record = MemoryRecord(operation, address, found->second);
  record.isAsync = 1;
  stream.capture->graph->memory_steps.push_back(record);
}

// Finds out what kind of memory `place` is, and checks that `extent_bytes` fit there.
void Locate(Transaction& machine, Place& place, uint64_t extent_bytes) {
  Require(place.address != 0);
  const auto* found = RegionAround(machine, place.address);
  if (found == nullptr) return;
  const auto& [base, region] = *found;
  Require(extent_bytes <= region.bytes - (place.address - base));
  place.kind = region.kind;
  if (region.kind != CUPTI_ACTIVITY_MEMORY_KIND_PINNED) place.device = region.device;
}

// The caller may reuse pageable memory as soon as the call returns.
void StageSource(Copy& copy) {
  if (copy.width_bytes * copy.rows > GetSettings().move_limit_bytes) return;
  copy.staged = std::make_shared<std::vector<uint8_t>>(copy.width_bytes * copy.rows);
  for (uint64_t row = 0; row < copy.rows; ++row) {
    std::memcpy(copy.staged->data() + row * copy.width_bytes,
                reinterpret_cast<void*>(copy.from.address + row * copy.from.pitch_bytes),
                copy.width_bytes);
  }
  copy.from.address = reinterpret_cast<uintptr_t>(copy.staged->data());
  copy.from.pitch_bytes = copy.width_bytes;
}

bool Blocks(const Copy& copy) {
  if (!copy.async) return copy.to.device == nullptr || copy.from.device == nullptr;
  if (copy.to.kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE) return true;
  return copy.from.kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE &&
         GetSettings().pageable_upload_blocks;
}

}  // namespace

uintptr_t ReservePages(uint64_t bytes, int protection) {
  void* pages =
      mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Require(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return reinterpret_cast<uintptr_t>(pages);
}

const std::pair<const uintptr_t, Region>* RegionAround(Transaction& machine, uintptr_t address) {
  const auto next = machine->regions.upper_bound(address);
  if (next == machine->regions.begin()) return nullptr;
  const auto& entry = *std::prev(next);
  return address - entry.first < entry.second.bytes ? &entry : nullptr;
}

void Charge(Device& device, uint64_t bytes) {
  Require(bytes <= kDeviceMemoryBytes && device.used_bytes + bytes <= kDeviceMemoryBytes,
          CUDA_ERROR_OUT_OF_MEMORY);
  device.used_bytes += bytes;
}

CUpti_ActivityMemory4 MemoryRecord(CUpti_ActivityMemoryOperationType operation, uintptr_t address,
                                   const Region& region) {
  CUpti_ActivityMemory4 record{};
  record.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
  record.memoryOperationType = operation;
  record.memoryKind = region.kind;
  record.correlationId = CurrentCall().correlation;
  record.address = address;
  record.bytes = region.bytes;
  record.timestamp = CuptiNowNs();
  record.processId = getpid();
  record.deviceId = region.device->ordinal;
  record.contextId = region.device->context_id;
  record.streamId = CUPTI_INVALID_STREAM_ID;
  return record;
}

uintptr_t Allocate(CUpti_ActivityMemoryKind kind, uint64_t bytes) {
  Transaction machine;
  Device& device = CurrentDevice(machine);
  RefuseUnsafeCall(machine);
  Require(bytes > 0);
  if (kind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE) Charge(device, bytes);
  return AddRegion(machine, {Region::Source::kMalloc, kind, bytes, &device}, nullptr);
}

uintptr_t AllocateFromPool(uint64_t bytes, CUstream handle) {
  Transaction machine;
  const Stream& stream = StreamOf(machine, handle);
  if (bytes == 0) return 0;
  Require(bytes <= kDeviceMemoryBytes, CUDA_ERROR_OUT_OF_MEMORY);
  if (stream.capture != nullptr) {
    const uintptr_t address = ReservePages(bytes, PROT_READ | PROT_WRITE);
    machine->regions[address] = {Region::Source::kGraph, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, bytes,
                                 stream.device};
    CaptureMemoryStep(machine, stream, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION, address);
    return address;
  }
  Device& device = *stream.device;
  Device::Pool& pool = device.pool;
  if (!pool.created)
    EmitPool(machine, device, CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_CREATED, 0);
  pool.created = true;
  const uint64_t size_bytes = std::max(pool.size_bytes, WholePoolSteps(pool.used_bytes + bytes));
  Charge(device, size_bytes - pool.size_bytes);
  pool.size_bytes = size_bytes;
  pool.used_bytes += bytes;
  return AddRegion(
      machine, {Region::Source::kPool, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, bytes, &device}, &stream);
}

void Free(uintptr_t address, bool on_host) {
  Transaction machine;
  CurrentDevice(machine);
  if (address == 0) return;
  RefuseUnsafeCall(machine);
  const Region region = AllocationAt(machine, address, on_host);
  if (region.source != Region::Source::kPool) {
    machine.BlockUntil(DeviceIdle(machine, *region.device));
  }
  RemoveRegion(machine, address, region, nullptr);
}

void FreeOnStream(uintptr_t address, CUstream handle) {
  Transaction machine;
  Stream& stream = StreamOf(machine, handle);
  if (address == 0) return;
  if (stream.capture != nullptr) {
    return CaptureMemoryStep(machine, stream, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE,
                             address);
  }
  RemoveRegion(machine, address, AllocationAt(machine, address, /*on_host=*/false), &stream);
}

void TrimPool(Transaction& machine, Device& device, uint64_t keep_bytes) {
  Device::Pool& pool = device.pool;
  const uint64_t size_bytes =
      WholePoolSteps(std::clamp(keep_bytes, pool.used_bytes, pool.size_bytes));
  device.used_bytes -= pool.size_bytes - size_bytes;
  pool.size_bytes = size_bytes;
  EmitPool(machine, device, CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_TRIMMED, keep_bytes);
}

void IssueCopy(Copy copy, CUstream handle) {
  Transaction machine;
  Stream& stream = StreamOf(machine, handle);
  if (copy.width_bytes == 0 || copy.rows == 0) return;
  if (!copy.async) RefuseIfCapturing(stream);
  for (Place* place : {&copy.to, &copy.from}) {
    Locate(machine, *place, (copy.rows - 1) * place->pitch_bytes + copy.width_bytes);
  }
  if (copy.from.kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE && stream.capture == nullptr &&
      IsHeld(machine, stream)) {
    StageSource(copy);
  }
  const Completion done = Submit(machine, stream, copy);
  if (Blocks(copy)) machine.BlockUntil(done);
}

void IssueCopy(uintptr_t to, uintptr_t from, uint64_t bytes, CUstream stream, bool async) {
  IssueCopy({{to}, {from}, bytes, 1, async}, stream);
}

void IssueFill(uintptr_t address, uint8_t value, uint64_t bytes, CUstream handle, bool async) {
  Transaction machine;
  Stream& stream = StreamOf(machine, handle);
  if (bytes == 0) return;
  Fill fill{{address}, bytes, value, async};
  Locate(machine, fill.to, bytes);
  Require(fill.to.kind != CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
  Submit(machine, stream, fill);
}

}  // namespace sim
