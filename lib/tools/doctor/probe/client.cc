#include "tools/doctor/probe/client.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/base/settings.h"
#include "core/cuda_api/cupti_versions.h"
#include "runtime/cupti/cuda_driver.h"
#include "tools/doctor/probe/facts.h"

namespace gpuscope::probe {
namespace {

constexpr size_t kBufferBytes = 1 << 20;

struct Client {
  std::atomic<BufferHandling> buffers{BufferHandling::kRead};
  std::atomic<int> outstanding{0};
  std::atomic<uint64_t> filled{0};
  std::atomic<uint64_t> kernels{0};
  std::mutex mutex;  // never held across a CUPTI call
  std::vector<Record> records;
  std::vector<uint8_t*> all_buffers;
  std::vector<uint8_t*> spare_buffers;
};

// No destructor: CUPTI may call back during exit.
Client& GetClient() {
  static auto* const client = new Client;
  return *client;
}

// Reads only fields that every release since 12.1 has in the same place.
Record Decode(const CUpti_Activity* raw) {
  Record record;
  record.kind = raw->kind;
  if (raw->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(raw);
    record.correlation = kernel.correlationId;
    record.device = kernel.deviceId;
    record.graph = kernel.graphId;
    record.graph_node = kernel.graphNodeId;
    record.start_ns = kernel.start;
    record.end_ns = kernel.end;
  } else if (raw->kind == CUPTI_ACTIVITY_KIND_RUNTIME || raw->kind == CUPTI_ACTIVITY_KIND_DRIVER) {
    const auto& call = *reinterpret_cast<const CUpti_ActivityAPI*>(raw);
    record.correlation = call.correlationId;
    record.call_id = call.cbid;
  } else if (raw->kind == CUPTI_ACTIVITY_KIND_MEMORY2) {
    const auto& memory = *reinterpret_cast<const CUpti_ActivityMemory3*>(raw);
    record.correlation = memory.correlationId;
    record.bytes = memory.bytes;
  } else if (raw->kind == CUPTI_ACTIVITY_KIND_DEVICE) {
    const auto& device = *reinterpret_cast<const CUpti_ActivityDevice4*>(raw);
    record.device = device.id;
    record.uuid = device.isMigEnabled != 0 ? device.migUuid : device.uuid;
    record.visible = device.isCudaVisible != 0;
  }
  return record;
}

void OnBufferRequested(uint8_t** data, size_t* bytes, size_t* max_records) {
  Client& client = GetClient();
  const std::lock_guard lock(client.mutex);
  if (client.spare_buffers.empty()) {
    *data = client.all_buffers.emplace_back(new uint8_t[kBufferBytes]());
  } else {
    *data = client.spare_buffers.back();
    client.spare_buffers.pop_back();
  }
  *bytes = kBufferBytes;
  *max_records = 0;
  ++client.outstanding;
}

void OnBufferCompleted(CUcontext, uint32_t, uint8_t* data, size_t, size_t valid_bytes) {
  if (data == nullptr) return;
  Client& client = GetClient();
  std::vector<Record> records;
  CUpti_Activity* raw = nullptr;
  const BufferHandling handling = client.buffers;
  while (handling != BufferHandling::kDiscard &&
         Cupti().get_next_record(data, valid_bytes, &raw) == CUPTI_SUCCESS) {
    const Record decoded = Decode(raw);
    if (decoded.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && decoded.end_ns != 0)
      ++client.kernels;
    if (handling != BufferHandling::kRead) continue;
    Record& record = records.emplace_back(decoded);
    record.delivered_ns = base::MonotonicNs();
    record.delivered_on_main_thread = gettid() == getpid();
  }
  std::memset(data, 0, kBufferBytes);
  const std::lock_guard lock(client.mutex);
  client.records.insert(client.records.end(), records.begin(), records.end());
  client.spare_buffers.push_back(data);
  client.filled += valid_bytes > 0 ? 1 : 0;
  --client.outstanding;
}

void IgnoreCallback(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}

// If CUPTI refuses the attribute, reports that and continues, since most experiments do not need
// it.
void SetFlag(CUpti_ActivityAttribute attribute, bool on) {
  uint8_t value = on ? 1 : 0;
  size_t size = sizeof value;
  if (const CUptiResult result = Cupti().set_attribute(attribute, &size, &value);
      result != CUPTI_SUCCESS) {
    EmitFacts({{absl::StrCat("refused_attribute_", attribute), Cupti().Describe(result)}});
  }
}

}  // namespace

const runtime::CuptiLibrary& Cupti() {
  static const runtime::CuptiLibrary* const cupti = [] {
    const absl::StatusOr<uint32_t> driver = runtime::DriverVersion();
    if (!driver.ok()) ExitWithError(std::string(driver.status().message()));
    absl::StatusOr<runtime::CuptiLibrary> loaded =
        runtime::CuptiLibrary::Load(base::ReadPath(getenv, "GPUSCOPE_CUPTI"), *driver);
    if (!loaded.ok()) ExitWithError(std::string(loaded.status().message()));
    return new runtime::CuptiLibrary(*std::move(loaded));
  }();
  return *cupti;
}

std::string CuptiPath() {
  Dl_info module{};
  return dladdr(reinterpret_cast<void*>(Cupti().get_version), &module) != 0 ? module.dli_fname : "";
}

void* FindInCupti(const char* symbol) {
  void* const library = dlopen(CuptiPath().c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return library == nullptr ? nullptr : dlsym(library, symbol);
}

void CheckCupti(CUptiResult result, const char* function) {
  if (result != CUPTI_SUCCESS)
    ExitWithError(absl::StrCat(function, " gave ", Cupti().Describe(result)));
}

CUpti_SubscriberHandle Attach(Kinds kinds, BufferHandling buffers, CUpti_CallbackFunc callback,
                              BufferSharing sharing) {
  SetBufferHandling(buffers);
  CUpti_SubscriberHandle subscriber = nullptr;
  CheckCupti(Cupti().subscribe(&subscriber, callback ? callback : IgnoreCallback, nullptr),
             "cuptiSubscribe");
  // CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, which came with 12.3.
  constexpr auto kPerThreadBuffers = static_cast<CUpti_ActivityAttribute>(9);
  if (sharing == BufferSharing::kPerThread || Cupti().version >= cuda_api::kCupti12_3)
    SetFlag(kPerThreadBuffers, sharing == BufferSharing::kPerThread);
  SetFlag(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, true);
  CheckCupti(Cupti().register_callbacks(OnBufferRequested, OnBufferCompleted),
             "cuptiActivityRegisterCallbacks");
  SwitchKinds(kinds, true);
  return subscriber;
}

void SwitchKinds(Kinds kinds, bool on) {
  for (const CUpti_ActivityKind kind : kinds) {
    CheckCupti(on ? Cupti().enable(kind) : Cupti().disable(kind),
               on ? "cuptiActivityEnable" : "cuptiActivityDisable");
  }
}

void SetBufferHandling(BufferHandling buffers) { GetClient().buffers = buffers; }

void Flush(uint32_t flags) { CheckCupti(Cupti().flush_all(flags), "cuptiActivityFlushAll"); }

std::vector<Record> TakeRecords() {
  const std::lock_guard lock(GetClient().mutex);
  return std::exchange(GetClient().records, {});
}

std::vector<Record> CollectRecords() {
  Flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  base::WaitUntil(base::kSecondNs / 4, [] { return GetClient().outstanding == 0; });
  return TakeRecords();
}

uint64_t CountFilledBuffers() { return GetClient().filled; }
int CountOutstandingBuffers() { return GetClient().outstanding; }
uint64_t CountKernels() { return GetClient().kernels; }

std::string CallName(const Record& call) {
  const CUpti_CallbackDomain domain = call.kind == CUPTI_ACTIVITY_KIND_RUNTIME
                                          ? CUPTI_CB_DOMAIN_RUNTIME_API
                                          : CUPTI_CB_DOMAIN_DRIVER_API;
  const char* name = nullptr;
  const bool known = Cupti().get_callback_name(domain, call.call_id, &name) == CUPTI_SUCCESS;
  return known && name != nullptr ? name : absl::StrCat("call ", call.call_id);
}

}  // namespace gpuscope::probe
