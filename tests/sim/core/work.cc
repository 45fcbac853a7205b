#include "core/work.h"

#include <algorithm>
#include <cstring>

#include "core/functions.h"
#include "core/machine.h"
#include "core/publish.h"
#include "core/settings.h"

namespace sim {
namespace {

constexpr uint64_t kShortestNs = 1'500;
constexpr uint64_t kHostLinkBytesPerNs = 25;
constexpr uint64_t kPeerLinkBytesPerNs = 250;
constexpr uint64_t kDeviceBytesPerNs = 1'000;

// Fills in what all GPU records share.
template <typename Record>
Span Stamp(Record& record, CUpti_ActivityKind kind, const Placement& at, uint64_t duration_ns) {
  const Span running{at.start_ns, std::min(at.start_ns + duration_ns, kNeverNs)};
  record.kind = kind;
  record.start = ToCuptiNs(running.start_ns) - GetSettings().skew_ns;
  record.end = ToCuptiNs(running.end_ns) - GetSettings().skew_ns;
  record.deviceId = at.device->ordinal;
  record.contextId = at.device->context_id;
  record.streamId = at.stream_id;
  record.correlationId = at.call.correlation;
  record.graphNodeId = at.node_id;
  record.graphId = static_cast<uint32_t>(at.node_id >> 32);
  return running;
}

uint64_t Run(Transaction& machine, const Kernel& kernel, const Placement& at) {
  CUpti_ActivityKernel10 record{};
  const Span running = Stamp(record, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, at, kernel.duration_ns);
  record.name = kernel.function->name.c_str();
  record.gridX = static_cast<int32_t>(kernel.grid.x);
  record.gridY = static_cast<int32_t>(kernel.grid.y);
  record.gridZ = static_cast<int32_t>(kernel.grid.z);
  record.blockX = static_cast<int32_t>(kernel.block.x);
  record.blockY = static_cast<int32_t>(kernel.block.y);
  record.blockZ = static_cast<int32_t>(kernel.block.z);
  record.registersPerThread = kRegistersPerThread;
  record.dynamicSharedMemory = static_cast<int32_t>(kernel.shared_bytes);
  record.launchType = kernel.cooperative ? CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE
                                         : CUPTI_ACTIVITY_LAUNCH_TYPE_REGULAR;
  record.gridId = static_cast<int64_t>(++machine->kernel_count);
  if (machine->kernel_count == GetSettings().clock_step_after_kernels) {
    StepCuptiClockAfter(running.end_ns);
  }
  machine.Defer([record, running] { Publish(record, running); });
  return running.end_ns;
}

CUpti_ActivityMemcpyKind Direction(const Copy& copy) {
  if (copy.from.device == nullptr) {
    return copy.to.device == nullptr ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOH
                                     : CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  }
  if (copy.to.device == nullptr) return CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
  return copy.to.device == copy.from.device ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOD
                                            : CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
}

// Kernels write nothing, so moving the bytes at once, in order of issue, gives the right result.
void MoveBytes(const Copy& copy) {
  if (copy.width_bytes * copy.rows > GetSettings().move_limit_bytes) return;
  for (uint64_t row = 0; row < copy.rows; ++row) {
    std::memmove(reinterpret_cast<void*>(copy.to.address + row * copy.to.pitch_bytes),
                 reinterpret_cast<void*>(copy.from.address + row * copy.from.pitch_bytes),
                 copy.width_bytes);
  }
}

uint64_t BytesPerNs(CUpti_ActivityMemcpyKind direction) {
  if (direction == CUPTI_ACTIVITY_MEMCPY_KIND_DTOD) return kDeviceBytesPerNs;
  return direction == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP ? kPeerLinkBytesPerNs : kHostLinkBytesPerNs;
}

template <typename Record>
uint64_t ReportCopy(Transaction& machine, Record record, CUpti_ActivityKind kind, const Copy& copy,
                    const Placement& at) {
  record.bytes = copy.width_bytes * copy.rows;
  record.copyKind = Direction(copy);
  record.srcKind = static_cast<uint8_t>(copy.from.kind);
  record.dstKind = static_cast<uint8_t>(copy.to.kind);
  record.flags = copy.async ? CUPTI_ACTIVITY_FLAG_MEMCPY_ASYNC : CUPTI_ACTIVITY_FLAG_NONE;
  const Span running =
      Stamp(record, kind, at, kShortestNs + record.bytes / BytesPerNs(Direction(copy)));
  machine.Defer([record, running] { Publish(record, running); });
  return running.end_ns;
}

uint64_t ReportLocalCopy(Transaction& machine, const Copy& copy, const Placement& at) {
  CUpti_ActivityMemcpy6 record{};
  record.runtimeCorrelationId = at.call.runtime ? at.call.correlation : 0;
  record.copyCount = GetSettings().copy_count;
  return ReportCopy(machine, record, CUPTI_ACTIVITY_KIND_MEMCPY, copy, at);
}

// A download and an upload, each on its own device. CUDA moves the bytes piece by piece, so the
// upload starts as soon as the first piece is down.
uint64_t ReportCopyThroughHost(Transaction& machine, const Copy& copy, const Placement& at) {
  const auto on = [&at](Device* device, uint64_t delay_ns) {
    return Placement{at.call, device, device == at.device ? at.stream_id : kFirstInternalStreamId,
                     at.start_ns + delay_ns, at.node_id};
  };
  Copy download = copy;
  Copy upload = copy;
  download.to = upload.from = {0, 0, CUPTI_ACTIVITY_MEMORY_KIND_PINNED};
  ReportLocalCopy(machine, download, on(copy.from.device, 0));
  return ReportLocalCopy(machine, upload, on(copy.to.device, kShortestNs));
}

uint64_t ReportPeerCopy(Transaction& machine, const Copy& copy, const Placement& at) {
  const Device& from = *copy.from.device;
  const Device& to = *copy.to.device;
  if (!from.peer_access[to.ordinal] && !to.peer_access[from.ordinal]) {
    return ReportCopyThroughHost(machine, copy, at);
  }
  CUpti_ActivityMemcpyPtoP4 record{};
  record.srcDeviceId = from.ordinal;
  record.srcContextId = from.context_id;
  record.dstDeviceId = to.ordinal;
  record.dstContextId = to.context_id;
  return ReportCopy(machine, record, CUPTI_ACTIVITY_KIND_MEMCPY2, copy, at);
}

uint64_t Run(Transaction& machine, const Copy& copy, const Placement& at) {
  const uint64_t end_ns = Direction(copy) == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP
                              ? ReportPeerCopy(machine, copy, at)
                              : ReportLocalCopy(machine, copy, at);
  machine.Defer([copy] { MoveBytes(copy); });
  return end_ns;
}

uint64_t Run(Transaction& machine, const Fill& fill, const Placement& at) {
  CUpti_ActivityMemset4 record{};
  const Span running =
      Stamp(record, CUPTI_ACTIVITY_KIND_MEMSET, at, kShortestNs + fill.bytes / kDeviceBytesPerNs);
  record.value = fill.value;
  record.bytes = fill.bytes;
  record.flags = fill.async ? CUPTI_ACTIVITY_FLAG_MEMSET_ASYNC : CUPTI_ACTIVITY_FLAG_NONE;
  record.memoryKind = static_cast<uint16_t>(fill.to.kind);
  machine.Defer([record, running, fill] {
    Publish(record, running);
    if (fill.bytes > GetSettings().move_limit_bytes) return;
    std::memset(reinterpret_cast<void*>(fill.to.address), fill.value, fill.bytes);
  });
  return running.end_ns;
}

}  // namespace

Kernel MakeKernel(const void* function, dim3 grid, dim3 block, uint32_t shared_bytes,
                  void** arguments) {
  Kernel kernel{FindFunction(function), grid, block, shared_bytes};
  Require(kernel.function != nullptr, CUDA_ERROR_INVALID_HANDLE);
  Require(grid.x <= INT32_MAX && grid.y <= 65'535 && grid.z <= 65'535);
  Require(block.x <= 1'024 && block.y <= 1'024 && block.z <= 64);
  const uint64_t blocks = uint64_t{grid.x} * grid.y * grid.z;
  const uint64_t threads = uint64_t{block.x} * block.y * block.z;
  Require(blocks > 0 && threads > 0 && threads <= 1'024);

  if (arguments != nullptr && kernel.function->name.find("spin") != std::string::npos) {
    std::memcpy(&kernel.duration_ns, arguments[0], sizeof kernel.duration_ns);
    kernel.duration_ns = std::min(kernel.duration_ns, kNeverNs);
  } else {
    constexpr uint64_t kMostBlocks = 100'000;
    constexpr uint64_t kThreadsPerNs = 256;
    kernel.duration_ns = kShortestNs + std::min(blocks, kMostBlocks) * threads / kThreadsPerNs;
    if (blocks >= 100) kernel.duration_ns += GetSettings().kernel_extra_ns;
  }
  if (!kernel.function->loaded.exchange(true)) {
    const uint64_t start_ns = CuptiNowNs();
    SleepUntil(NowNs() + 5'000);
    EmitOverhead(CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING, start_ns);
  }
  return kernel;
}

uint64_t Execute(Transaction& machine, const Work& work, const Placement& placement) {
  if (const auto* kernel = std::get_if<Kernel>(&work)) return Run(machine, *kernel, placement);
  if (const auto* copy = std::get_if<Copy>(&work)) return Run(machine, *copy, placement);
  return Run(machine, std::get<Fill>(work), placement);
}

}  // namespace sim
