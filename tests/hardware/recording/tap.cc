// A CUPTI that passes everything on to the real one, and writes what its client is given to the
// file that CUPTI_RECORDING names. docs/internals/testing.md has the format.
//
// It links libcupti.so.13, and dlsym goes on to a library's dependencies. So a client finds there
// each function that is not defined here.
#include <cupti.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#define GPUSCOPE_REAL(function) tap::FindReal<decltype(&(function))>(#function)

namespace tap {
namespace {

using Json = nlohmann::ordered_json;

template <class Function>
Function FindReal(const char* name) {
  static void* const library = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD);
  return reinterpret_cast<Function>(dlsym(library, name));
}

template <class Clock>
int64_t NowNs() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

struct State {
  // Looked up here, since the loader's lock is better not taken inside a callback.
  decltype(&cuptiActivityGetNextRecord) get_next_record = GPUSCOPE_REAL(cuptiActivityGetNextRecord);
  decltype(&cuptiGetTimestamp) get_timestamp = GPUSCOPE_REAL(cuptiGetTimestamp);
  decltype(&cuptiGetGraphNodeId) get_graph_node_id = GPUSCOPE_REAL(cuptiGetGraphNodeId);
  decltype(&cuptiGetDeviceId) get_device_id = GPUSCOPE_REAL(cuptiGetDeviceId);

  CUpti_CallbackFunc subscriber = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  const int64_t start_ns = NowNs<std::chrono::steady_clock>();
  // CUPTI's clock less the system's, so that no callback need ask CUPTI for the time.
  std::atomic<int64_t> clock_offset_ns{0};

  std::mutex mutex;  // guards the rest; never held across a call to CUPTI or the client
  std::FILE* file = nullptr;
  std::map<const uint8_t*, int> buffer_numbers;
  int buffers_lent = 0;
};

// Never destroyed, since the client flushes at exit.
State& Shared() {
  static auto* const state = new State;
  return *state;
}

// Each line reaches the file at once, so that it outlives a crash.
void Write(const char* event, const Json& fields) {
  State& state = Shared();
  const std::lock_guard lock(state.mutex);
  if (state.file == nullptr) return;
  Json line = {{"event", event},
               {"elapsed_ns", NowNs<std::chrono::steady_clock>() - state.start_ns},
               {"time_ns", NowNs<std::chrono::system_clock>() + state.clock_offset_ns},
               {"thread", gettid()}};
  line.update(fields);
  const std::string text = line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  if (std::fputs(text.c_str(), state.file) < 0 || std::fflush(state.file) != 0) {
    std::perror("cupti_tap: the recording ends here");
    state.file = nullptr;
  }
}

// A block of memory: {"bytes": hex} or {"text": ...}, and the blocks that it points to.
Json Block(const void* data, size_t size_bytes) {
  if (data == nullptr) return nullptr;
  std::string hex;
  for (const char byte : std::string_view(static_cast<const char*>(data), size_bytes)) {
    for (const int shift : {4, 0}) hex += "0123456789abcdef"[(byte >> shift) & 15];
  }
  return {{"bytes", hex}};
}

template <class Value>
Json BlockOf(const Value* value) {
  return Block(value, sizeof *value);
}

Json TextBlock(const char* text) {
  if (text == nullptr) return nullptr;
  const std::string_view view(text);
  if (std::all_of(view.begin(), view.end(), [](char c) { return c >= ' ' && c <= '~'; }))
    return {{"text", view}};
  return Block(text, view.size() + 1);
}

// A null `target` makes it a null pointer in a replay.
void Point(Json& block, size_t offset_bytes, Json target) {
  block["pointers"].push_back({{"offset", offset_bytes}, {"to", std::move(target)}});
}

Json RecordBlock(const CUpti_Activity* record, size_t size_bytes) {
  Json block = Block(record, size_bytes);
  block["kind"] = static_cast<int>(record->kind);
  const auto name_at = [&](size_t offset_bytes) {
    if (offset_bytes + sizeof(char*) > size_bytes) return;
    const char* const field = reinterpret_cast<const char*>(record) + offset_bytes;
    Point(block, offset_bytes, TextBlock(*reinterpret_cast<const char* const*>(field)));
  };
  if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
      record->kind == CUPTI_ACTIVITY_KIND_KERNEL) {
    name_at(offsetof(CUpti_ActivityKernel9, name));
  } else if (record->kind == CUPTI_ACTIVITY_KIND_DEVICE) {
    name_at(offsetof(CUpti_ActivityDevice4, name));
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMORY2) {
    name_at(offsetof(CUpti_ActivityMemory3, name));
  }
  return block;
}

// Only CUPTI knows where a record ends. The last one takes what is left, so no byte is lost.
Json BufferFields(uint8_t* data, size_t valid_bytes) {
  Json records = Json::array();
  CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
  CUpti_Activity* next = nullptr;
  if (valid_bytes > 0) result = Shared().get_next_record(data, valid_bytes, &next);
  while (result == CUPTI_SUCCESS) {
    const CUpti_Activity* const record = next;
    result = Shared().get_next_record(data, valid_bytes, &next);
    const uint8_t* const end =
        result == CUPTI_SUCCESS ? reinterpret_cast<uint8_t*>(next) : data + valid_bytes;
    records.push_back(RecordBlock(record, end - reinterpret_cast<const uint8_t*>(record)));
  }
  Json fields = {{"walk_result", static_cast<int>(result)}, {"records", records}};
  if (records.empty() && valid_bytes > 0) fields["unreadable"] = Block(data, valid_bytes);
  return fields;
}

// Of the calls whose parameters gpuscope reads; CUPTI gives no size for any.
Json ParametersBlock(CUpti_CallbackId id, const void* parameters) {
  if (parameters == nullptr) return nullptr;
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuMemCreate: {
      const auto* const in = static_cast<const cuMemCreate_params*>(parameters);
      Json block = BlockOf(in);
      Point(block, offsetof(cuMemCreate_params, handle), BlockOf(in->handle));
      Point(block, offsetof(cuMemCreate_params, prop), BlockOf(in->prop));
      return block;
    }
    case CUPTI_DRIVER_TRACE_CBID_cuMemRetainAllocationHandle: {
      const auto* const in = static_cast<const cuMemRetainAllocationHandle_params*>(parameters);
      Json block = BlockOf(in);
      Point(block, offsetof(cuMemRetainAllocationHandle_params, handle), BlockOf(in->handle));
      return block;
    }
    case CUPTI_DRIVER_TRACE_CBID_cuMemRelease:
      return Block(parameters, sizeof(cuMemRelease_params));
    case CUPTI_DRIVER_TRACE_CBID_cuMemMap:
      return Block(parameters, sizeof(cuMemMap_params));
    case CUPTI_DRIVER_TRACE_CBID_cuMemUnmap:
      return Block(parameters, sizeof(cuMemUnmap_params));
    default:
      return nullptr;
  }
}

Json CallBlock(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call) {
  const bool returns = call.callbackSite == CUPTI_API_EXIT;
  Json block = BlockOf(&call);
  Point(block, offsetof(CUpti_CallbackData, functionName), TextBlock(call.functionName));
  Point(block, offsetof(CUpti_CallbackData, functionParams),
        domain == CUPTI_CB_DOMAIN_DRIVER_API ? ParametersBlock(id, call.functionParams) : Json());
  Point(block, offsetof(CUpti_CallbackData, functionReturnValue),
        Block(returns ? call.functionReturnValue : nullptr, sizeof(int)));
  // It is valid only for launches, and their records have the name.
  Point(block, offsetof(CUpti_CallbackData, symbolName), nullptr);
  Point(block, offsetof(CUpti_CallbackData, correlationData), BlockOf(call.correlationData));
  return block;
}

Json CallbackBlock(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (data == nullptr) return nullptr;
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API)
    return CallBlock(domain, id, *static_cast<const CUpti_CallbackData*>(data));
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    const auto* const resource = static_cast<const CUpti_ResourceData*>(data);
    const bool is_graph =
        id >= CUPTI_CBID_RESOURCE_GRAPH_CREATED && id <= CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED;
    Json block = BlockOf(resource);
    Point(block, offsetof(CUpti_ResourceData, resourceDescriptor),
          Block(is_graph ? resource->resourceDescriptor : nullptr, sizeof(CUpti_GraphData)));
    return block;
  }
  if (domain != CUPTI_CB_DOMAIN_STATE) return nullptr;
  const auto* const state = static_cast<const CUpti_StateData*>(data);
  Json block = BlockOf(state);
  Point(block, offsetof(CUpti_StateData, notification.message),
        TextBlock(state->notification.message));
  return block;
}

void OnCallback(void* user_data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                const void* data) {
  Write("callback", {{"domain", static_cast<int>(domain)},
                     {"id", id},
                     {"data", CallbackBlock(domain, id, data)}});
  Shared().subscriber(user_data, domain, id, data);
}

void OnRequest(uint8_t** data, size_t* size_bytes, size_t* max_records) {
  State& state = Shared();
  state.request(data, size_bytes, max_records);
  if (*data == nullptr) return Write("refusal", Json::object());
  std::unique_lock lock(state.mutex);
  const int number = state.buffer_numbers[*data] = ++state.buffers_lent;
  lock.unlock();
  Write("request", {{"buffer", number}, {"size_bytes", *size_bytes}});
}

void OnCompletion(CUcontext context, uint32_t stream, uint8_t* data, size_t size_bytes,
                  size_t valid_bytes) {
  State& state = Shared();
  if (data != nullptr) {
    std::unique_lock lock(state.mutex);
    Json fields = {{"buffer", state.buffer_numbers[data]}};
    lock.unlock();
    fields.update(BufferFields(data, valid_bytes));
    Write("completion", fields);
  }
  state.complete(context, stream, data, size_bytes, valid_bytes);
}

Json CallNames(CUpti_CallbackDomain domain) {
  constexpr uint32_t kIdsToTry = 2048;
  const auto get_name = GPUSCOPE_REAL(cuptiGetCallbackName);
  Json names = Json::object();
  for (uint32_t id = 1; id < kIdsToTry; ++id) {
    const char* name = nullptr;
    if (get_name(domain, id, &name) == CUPTI_SUCCESS && name != nullptr)
      names[std::to_string(id)] = name;
  }
  return names;
}

// Those that decide what the client asks of CUPTI.
Json Settings() {
  Json settings = Json::object();
  for (const char* name : {"GPUSCOPE_DETAIL", "GPUSCOPE_API_CALLS", "GPUSCOPE_SKIP",
                           "GPUSCOPE_GRAPHS", "GPUSCOPE_HARDWARE_TRACE"}) {
    if (const char* value = std::getenv(name)) settings[name] = value;
  }
  return settings;
}

CUptiResult ReadClock(uint64_t* now_ns) {
  const CUptiResult result = Shared().get_timestamp(now_ns);
  if (result == CUPTI_SUCCESS)
    Shared().clock_offset_ns = static_cast<int64_t>(*now_ns) - NowNs<std::chrono::system_clock>();
  return result;
}

void BeginRecording() {
  const char* const path = std::getenv("CUPTI_RECORDING");
  Shared().file = std::fopen(path == nullptr ? "cupti.jsonl" : path, "wxe");
  if (Shared().file == nullptr) std::perror("cupti_tap: cannot create CUPTI_RECORDING");
  uint32_t version = 0;
  GPUSCOPE_REAL(cuptiGetVersion)(&version);
  uint64_t now_ns = 0;
  const Json header = {{"format", 1},
                       {"cupti_version", version},
                       {"settings", Settings()},
                       {"runtime_calls", CallNames(CUPTI_CB_DOMAIN_RUNTIME_API)},
                       {"driver_calls", CallNames(CUPTI_CB_DOMAIN_DRIVER_API)}};
  ReadClock(&now_ns);
  Write("header", header);
}

void WriteId(const void* handle, CUptiResult result, uint64_t id) {
  Write("id", {{"handle", reinterpret_cast<uintptr_t>(handle)},
               {"result", static_cast<int>(result)},
               {"id", id}});
}

}  // namespace
}  // namespace tap

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback,
                           void* user_data) {
  tap::Shared().subscriber = callback;
  const CUptiResult result = GPUSCOPE_REAL(cuptiSubscribe)(subscriber, tap::OnCallback, user_data);
  if (result == CUPTI_SUCCESS) tap::BeginRecording();
  return result;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  tap::Shared().request = request;
  tap::Shared().complete = complete;
  return GPUSCOPE_REAL(cuptiActivityRegisterCallbacks)(tap::OnRequest, tap::OnCompletion);
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  tap::Write("flush", {{"forced", (flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0}});
  const CUptiResult result = GPUSCOPE_REAL(cuptiActivityFlushAll)(flags);
  tap::Write("flush_end", {{"result", static_cast<int>(result)}});
  return result;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t* dropped) {
  const CUptiResult result =
      GPUSCOPE_REAL(cuptiActivityGetNumDroppedRecords)(context, stream, dropped);
  if (result == CUPTI_SUCCESS && *dropped != 0) tap::Write("dropped", {{"count", *dropped}});
  return result;
}

CUptiResult cuptiGetTimestamp(uint64_t* now_ns) { return tap::ReadClock(now_ns); }

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  const CUptiResult result = tap::Shared().get_graph_node_id(node, id);
  tap::WriteId(node, result, result == CUPTI_SUCCESS ? *id : 0);
  return result;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* id) {
  const CUptiResult result = tap::Shared().get_device_id(context, id);
  tap::WriteId(context, result, result == CUPTI_SUCCESS ? *id : 0);
  return result;
}
