// Experiments on the ids that CUPTI gives to calls, graphs and devices.
#include <atomic>
#include <set>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "tools/doctor/probe/client.h"
#include "tools/doctor/probe/driver.h"
#include "tools/doctor/probe/runtime.h"
#include "tools/doctor/probe/tasks.h"

namespace gpuscope::probe {
namespace {

std::vector<Record> KernelsIn(const std::vector<Record>& records, size_t expected) {
  std::vector<Record> kernels;
  absl::c_copy_if(records, std::back_inserter(kernels), [](const Record& record) {
    return record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  });
  if (kernels.size() != expected)
    ExitWithError(absl::StrCat("CUPTI delivered ", kernels.size(), " kernels, not ", expected));
  return kernels;
}

std::atomic<int> cloned_nodes{0};

void CountClonedNodes(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void*) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED)
    ++cloned_nodes;
}

Json NodeIdsOf(CUgraph graph, size_t count) {
  std::vector<CUgraphNode> nodes(count);
  GPUSCOPE_CU(cuGraphGetNodes, (graph, nodes.data(), &count));
  std::set<uint64_t> ids;
  for (CUgraphNode node : nodes) {
    uint64_t id = 0;
    CheckCupti(Cupti().get_graph_node_id(node, &id), "cuptiGetGraphNodeId");
    ids.insert(id);
  }
  return ids;
}

}  // namespace

void TryRuntimeLaunch(const Arguments&) {
  Attach({CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
          CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL});
  std::vector<Record> records;
  // The first launch also starts the runtime and loads the kernel.
  for (int i = 0; i < 2; ++i) {
    LaunchThroughRuntime();
    records = CollectRecords();
  }
  const uint32_t correlation = KernelsIn(records, 1)[0].correlation;
  Json runtime_calls = Json::array();
  Json driver_calls = Json::array();
  for (const Record& record : records) {
    if (record.correlation != correlation || record.call_id == 0) continue;
    (record.kind == CUPTI_ACTIVITY_KIND_RUNTIME ? runtime_calls : driver_calls)
        .push_back({{"id", record.call_id}, {"name", CallName(record)}});
  }
  EmitFacts({{"runtime_calls", runtime_calls},
             {"driver_calls", driver_calls},
             {"nested_driver_records", !runtime_calls.empty() && !driver_calls.empty()}});
}

void TryWithoutApiTracing(const Arguments&) {
  constexpr size_t kKernels = 3;
  Attach({CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL});
  const Gpu gpu;
  for (size_t i = 0; i < kKernels; ++i) gpu.Spin(1000);
  gpu.Wait();
  std::set<uint32_t> ids;
  for (const Record& kernel : KernelsIn(CollectRecords(), kKernels)) ids.insert(kernel.correlation);
  EmitFacts(
      {{"ids_are_set", ids.size() == kKernels && ids.count(0) == 0}, {"correlation_ids", ids}});
}

// Lean recording relies on this: enabling a single call by its id, while the activity kinds for
// runtime and driver calls both stay disabled.
void TryCallsById(const Arguments&) {
  constexpr size_t kKernels = 3;
  Attach({CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL});
  if (Cupti().enable_driver_call == nullptr)
    ExitWithError("this CUPTI cannot enable a call by its id");
  CheckCupti(Cupti().enable_driver_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, 1),
             "cuptiActivityEnableDriverApi");
  const Gpu gpu;
  for (size_t i = 0; i < kKernels; ++i) gpu.Spin(1000);
  gpu.Wait();
  const std::vector<Record> records = CollectRecords();
  std::set<uint32_t> launch_ids;
  std::set<std::string> calls;
  for (const Record& record : records) {
    if (record.call_id == 0) continue;
    calls.insert(CallName(record));
    if (record.call_id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
      launch_ids.insert(record.correlation);
  }
  std::set<uint32_t> kernel_ids;
  for (const Record& kernel : KernelsIn(records, kKernels)) kernel_ids.insert(kernel.correlation);
  EmitFacts({{"works", kernel_ids.size() == kKernels && kernel_ids == launch_ids},
             {"calls_recorded", calls},
             {"correlation_ids", kernel_ids}});
}

void TryGraphIds(const Arguments&) {
  constexpr size_t kNodes = 2;
  CUpti_SubscriberHandle subscriber =
      Attach({CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL},
             BufferHandling::kRead, CountClonedNodes);
  CheckCupti(Cupti().enable_callback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                     CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED),
             "cuptiEnableCallback");
  const Gpu gpu;
  CUgraph source = gpu.Capture([&] {
    for (size_t node = 0; node < kNodes; ++node) gpu.Spin(1000);
  });
  const Json source_nodes = NodeIdsOf(source, kNodes);

  Json instances = Json::array();
  bool top_bits_are_graph = true;
  for (int instance = 0; instance < 2; ++instance) {
    gpu.Replay(Instantiate(source));
    gpu.Wait();
    const std::vector<Record> kernels = KernelsIn(CollectRecords(), kNodes);
    std::set<uint64_t> nodes;
    for (const Record& kernel : kernels) {
      nodes.insert(kernel.graph_node);
      top_bits_are_graph &= kernel.graph_node >> 32 == kernel.graph;
    }
    instances.push_back({{"graph_id", kernels[0].graph},
                         {"node_ids", nodes},
                         {"cloned_node_callbacks", cloned_nodes.exchange(0)}});
  }
  EmitFacts(
      {{"new_ids_for_each_instance", instances[0]["graph_id"] != instances[1]["graph_id"] &&
                                         instances[0]["node_ids"] != instances[1]["node_ids"]},
       {"records_name_source_nodes", instances[0]["node_ids"] == source_nodes},
       {"top_bits_of_node_are_graph", top_bits_are_graph},
       {"source_node_ids", source_nodes},
       {"instances", instances}});
}

void TryDeviceIds(const Arguments&) {
  Attach({CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL});
  const int count = CountDevices();
  // Device records may not arrive unasked, so they are requested once CUDA has started.
  CheckCupti(Cupti().enable_and_dump(CUPTI_ACTIVITY_KIND_DEVICE), "cuptiActivityEnableAndDump");
  Json visible = Json::array();
  std::vector<Record> records;
  bool ids_are_ordinals = true;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const Gpu gpu(ordinal);
    gpu.Spin(1000);
    gpu.Wait();
    const std::vector<Record> fresh = CollectRecords();
    records.insert(records.end(), fresh.begin(), fresh.end());
    const std::string uuid = UuidOfDevice(ordinal);
    const auto described = absl::c_find_if(records, [&](const Record& record) {
      return record.kind == CUPTI_ACTIVITY_KIND_DEVICE && UuidText(record.uuid) == uuid;
    });
    if (described == records.end()) ExitWithError("no DEVICE record has the UUID " + uuid);
    const int64_t kernel_id = KernelsIn(fresh, 1)[0].device;
    const int64_t record_id = described->device;
    ids_are_ordinals &= kernel_id == ordinal && record_id == ordinal;
    visible.push_back({{"ordinal", ordinal},
                       {"uuid", uuid},
                       {"id_in_kernel_record", kernel_id},
                       {"id_in_device_record", record_id}});
  }
  Json hidden = Json::array();
  for (const Record& record : records) {
    if (record.kind == CUPTI_ACTIVITY_KIND_DEVICE && !record.visible)
      hidden.push_back({{"uuid", UuidText(record.uuid)}, {"id_in_device_record", record.device}});
  }
  EmitFacts({{"ids_are_ordinals", ids_are_ordinals}, {"visible", visible}, {"hidden", hidden}});
}

}  // namespace gpuscope::probe
