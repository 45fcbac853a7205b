#include "bench/feeder.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <deque>
#include <mutex>
#include <thread>

namespace feeder {
namespace {

constexpr size_t kMostCalls = 1024;

struct State {
  std::array<std::deque<std::string>, CUPTI_CB_DOMAIN_SIZE> names;  // a callback id counts from 1
  std::array<std::atomic<bool>, kMostCalls> watched{};              // runtime calls
  CUpti_CallbackFunc subscriber = nullptr;
  void* subscriber_data = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::atomic<size_t> dropped{0};
  std::atomic<bool> records_are_late{false};

  std::mutex mutex;  // guards the buffer in hand
  uint8_t* buffer = nullptr;
  size_t size_bytes = 0;
  size_t used_bytes = 0;
};

// Never destroyed, since the library flushes at exit.
State& Shared() {
  static auto* const state = new State;
  return *state;
}

size_t SizeOf(const void* record) {
  const bool is_kernel =
      static_cast<const CUpti_Activity*>(record)->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  return is_kernel ? sizeof(CUpti_ActivityKernel10) : sizeof(CUpti_ActivityAPI);
}

void HandBack(State& state) {
  if (state.buffer != nullptr) {
    state.complete(nullptr, 0, state.buffer, state.size_bytes, state.used_bytes);
  }
  state.buffer = nullptr;
  state.size_bytes = state.used_bytes = 0;
}

bool TryAppend(const void* record) {
  State& state = Shared();
  const size_t bytes = SizeOf(record);
  const std::lock_guard lock(state.mutex);
  if (state.used_bytes + bytes > state.size_bytes) {
    HandBack(state);
    size_t most_records = 0;
    state.request(&state.buffer, &state.size_bytes, &most_records);
    if (state.buffer == nullptr) return false;
  }
  std::memcpy(state.buffer + state.used_bytes, record, bytes);
  state.used_bytes += bytes;
  return true;
}

}  // namespace

uint32_t NameCall(CUpti_CallbackDomain domain, const std::string& name) {
  std::deque<std::string>& names = Shared().names[domain];
  const auto position = std::find(names.begin(), names.end(), name) - names.begin();
  if (static_cast<size_t>(position) == names.size()) names.push_back(name);
  return static_cast<uint32_t>(position + 1);
}

uint64_t NowNs() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void Append(const void* record, WhenRefused when_refused) {
  if (Shared().request == nullptr) return;  // nothing is attached
  while (!TryAppend(record)) {
    if (when_refused == WhenRefused::kDrop) {
      ++Shared().dropped;
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void SetRecordsAreLate(bool late) { Shared().records_are_late = late; }

int Call(uint32_t callback_id, uint32_t correlation) {
  State& state = Shared();
  if (!state.watched.at(callback_id).load(std::memory_order_relaxed)) return 0;
  int result = 0;
  CUpti_CallbackData call{};
  call.correlationId = correlation;
  call.functionReturnValue = &result;
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    call.callbackSite = site;
    state.subscriber(state.subscriber_data, CUPTI_CB_DOMAIN_RUNTIME_API, callback_id, &call);
  }
  return 2;
}

}  // namespace feeder

using feeder::Shared;

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* now_ns) {
  *now_ns = feeder::NowNs();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  const std::deque<std::string>& names = Shared().names.at(domain);
  if (id == 0 || id > names.size()) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = names[id - 1].c_str();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void* data) {
  Shared().subscriber = callback;
  Shared().subscriber_data = data;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) Shared().watched.at(id) = on != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  Shared().request = request;
  Shared().complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t) {
  const std::lock_guard lock(Shared().mutex);
  feeder::HandBack(Shared());
  if (Shared().records_are_late) {
    size_t most_records = 0;
    Shared().request(&Shared().buffer, &Shared().size_bytes, &most_records);
    feeder::HandBack(Shared());
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid_bytes,
                                       CUpti_Activity** record) {
  uint8_t* const next =
      *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + feeder::SizeOf(*record);
  if (next >= buffer + valid_bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  *dropped = Shared().dropped.exchange(0);
  return CUPTI_SUCCESS;
}

// The library needs these to exist, and the benchmarks need nothing of them.
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return CUPTI_SUCCESS; }
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityEnable(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, size_t*, void*) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiGetResultString(CUptiResult, const char**) { return CUPTI_ERROR_NOT_SUPPORTED; }
CUptiResult cuptiGetGraphNodeId(CUgraphNode, uint64_t*) { return CUPTI_ERROR_NOT_SUPPORTED; }
CUptiResult cuptiGetDeviceId(CUcontext, uint32_t*) { return CUPTI_ERROR_NOT_SUPPORTED; }
