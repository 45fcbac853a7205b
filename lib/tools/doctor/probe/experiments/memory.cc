// Experiments on how CUPTI and the driver handle memory, in cases that NVIDIA does not document.
#include <map>
#include <vector>

#include "core/base/clock.h"
#include "tools/doctor/probe/client.h"
#include "tools/doctor/probe/driver.h"
#include "tools/doctor/probe/tasks.h"

namespace gpuscope::probe {
namespace {

// Counts the memory records by the name of the call that caused them.
Json CountMemoryRecords(const std::vector<Record>& records) {
  std::map<uint32_t, std::string> calls;
  for (const Record& record : records) {
    if (record.kind == CUPTI_ACTIVITY_KIND_DRIVER) calls[record.correlation] = CallName(record);
  }
  if (calls.empty()) ExitWithError("CUPTI delivered no records");
  std::map<std::string, int> counts;
  for (const Record& record : records) {
    if (record.kind != CUPTI_ACTIVITY_KIND_MEMORY2) continue;
    const auto call = calls.find(record.correlation);
    ++counts[call == calls.end() ? "unknown" : call->second];
  }
  return counts;
}

}  // namespace

void TryVirtualMemory(const Arguments& arguments) {
  const bool bare = IsBare(arguments);
  if (bare) Attach({CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_MEMORY2});
  const Gpu gpu;
  if (bare) CollectRecords();

  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu.device()};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  size_t bytes = 0;
  CUdeviceptr address = 0;
  CUmemGenericAllocationHandle handle = 0;
  GPUSCOPE_CU(cuMemGetAllocationGranularity,
              (&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  GPUSCOPE_CU(cuMemAddressReserve, (&address, bytes, 0, 0, 0));
  GPUSCOPE_CU(cuMemCreate, (&handle, bytes, &properties, 0));
  GPUSCOPE_CU(cuMemMap, (address, bytes, 0, handle, 0));
  GPUSCOPE_CU(cuMemSetAccess, (address, bytes, &access, 1));
  GPUSCOPE_CU(cuMemUnmap, (address, bytes));
  GPUSCOPE_CU(cuMemRelease, (handle));
  GPUSCOPE_CU(cuMemAddressFree, (address, bytes));
  if (bare) EmitFacts({{"records_by_call", CountMemoryRecords(CollectRecords())}});
}

void TryGraphAllocation(const Arguments& arguments) {
  constexpr int kReplays = 3;
  const bool bare = IsBare(arguments);
  if (bare) Attach({CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_MEMORY2});
  const Gpu gpu;
  if (bare) CollectRecords();
  CUgraphExec graph = Instantiate(gpu.Capture([&] {
    CUdeviceptr memory = 0;
    GPUSCOPE_CU(cuMemAllocAsync, (&memory, 4 << 20, gpu.stream()));
    gpu.Spin(1000);
    GPUSCOPE_CU(cuMemFreeAsync, (memory, gpu.stream()));
  }));
  for (int replay = 0; replay < kReplays; ++replay) gpu.Replay(graph);
  gpu.Wait();
  EmitFacts({{"replays", kReplays}});
  if (bare) EmitFacts({{"records_by_call", CountMemoryRecords(CollectRecords())}});
}

void TryPageableUpload(const Arguments&) {
  const std::vector<char> pageable(1 << 20);
  const Gpu gpu;
  CUdeviceptr memory = 0;
  GPUSCOPE_CU(cuMemAlloc, (&memory, pageable.size()));
  gpu.Spin(base::kSecondNs);
  CUevent kernel_ended = gpu.RecordEvent();
  GPUSCOPE_CU(cuMemcpyHtoDAsync, (memory, pageable.data(), pageable.size(), gpu.stream()));
  EmitFacts({{"bytes", pageable.size()},
             {"blocks", GPUSCOPE_DRIVER_FUNCTION(cuEventQuery)(kernel_ended) == CUDA_SUCCESS}});
  gpu.Wait();
}

}  // namespace gpuscope::probe
