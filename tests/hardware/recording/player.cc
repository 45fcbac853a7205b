#include "hardware/recording/player.h"

#include <cupti.h>
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "hardware/recording/file.h"

namespace player {
namespace {

using Clock = std::chrono::steady_clock;
using nlohmann::json;

// Less than this between the recording's two clocks is noise.
constexpr int64_t kSmallestStepNs = 1'000'000'000;
constexpr auto kRefusalTimeout = std::chrono::seconds(20);

struct Buffer {
  uint8_t* data = nullptr;
  size_t size_bytes = 0;
};

// What a walk through a buffer finds.
struct Walk {
  std::set<size_t> offsets;
  CUptiResult last_result = CUPTI_ERROR_MAX_LIMIT_REACHED;
};

using CallNames = std::map<std::string, std::string>;  // by id

struct State {
  std::vector<json> events;  // the first is the header
  size_t last_forced_flush = 0;
  uint32_t cupti_version = 0;
  int64_t subscribed_ns = 0;
  CallNames runtime_calls;
  CallNames driver_calls;
  Clock::time_point start;
  std::atomic<int64_t> clock_origin_ns{0};
  std::atomic<bool> awaits_forced_flush{false};
  std::atomic<size_t> dropped{0};
  CUpti_CallbackFunc subscriber = nullptr;
  void* subscriber_data = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;

  // For the thread that plays.
  std::map<int, Buffer> lent;
  std::map<uintptr_t, const json*> ids;  // by handle
  std::set<std::string> texts;           // CUPTI, too, gives one address for one name
  std::deque<std::vector<uint8_t>> blocks;

  std::mutex mutex;  // guards the rest
  std::set<std::pair<int, uint32_t>> enabled_callbacks;
  std::map<const uint8_t*, Walk> walks;
};

// Never destroyed, since the client flushes at exit.
State& Shared() {
  static auto* const state = new State;
  return *state;
}

int64_t ClockOriginNs(const json& event) {
  return event.at("time_ns").get<int64_t>() - event.at("elapsed_ns").get<int64_t>();
}

const void* Restore(const json& block);

// With each pointer led to a restored copy of its target.
std::vector<uint8_t> BytesOf(const json& block) {
  std::vector<uint8_t> bytes = recording::RawBytes(block);
  for (const json& pointer : block.value("pointers", json::array())) {
    const void* const target = Restore(pointer.at("to"));
    const auto offset = pointer.at("offset").get<size_t>();
    if (offset > bytes.size() || bytes.size() - offset < sizeof target)
      throw std::runtime_error("a pointer lies outside its block");
    std::memcpy(&bytes[offset], static_cast<const void*>(&target), sizeof target);
  }
  return bytes;
}

// It lasts as long as the process.
const void* Restore(const json& block) {
  if (block.is_null()) return nullptr;
  if (block.contains("text"))
    return Shared().texts.insert(block["text"].get<std::string>()).first->c_str();
  return Shared().blocks.emplace_back(BytesOf(block)).data();
}

// Unlike CUPTI, a recording can wait for the client to catch up.
Buffer Borrow() {
  for (const auto deadline = Clock::now() + kRefusalTimeout; Clock::now() < deadline;) {
    Buffer buffer;
    size_t max_records = 0;
    Shared().request(&buffer.data, &buffer.size_bytes, &max_records);
    if (buffer.data != nullptr) return buffer;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  throw std::runtime_error("the client lends no buffer");
}

// Takes more buffers if the client's are smaller than those of the recording.
void Complete(const json& event) {
  State& state = Shared();
  auto entry = state.lent.extract(event.at("buffer").get<int>());
  if (entry.empty()) throw std::runtime_error("a buffer comes back that was never requested");
  Buffer buffer = entry.mapped();
  Walk walk;
  size_t used_bytes = 0;
  const auto hand_back = [&] {
    std::unique_lock lock(state.mutex);
    state.walks[buffer.data] = std::exchange(walk, {});
    lock.unlock();
    state.complete(nullptr, 0, buffer.data, buffer.size_bytes, std::exchange(used_bytes, 0));
  };
  const auto append = [&](const json& block) {
    const std::vector<uint8_t> bytes = BytesOf(block);
    if (bytes.size() > buffer.size_bytes - used_bytes) {
      hand_back();
      buffer = Borrow();
    }
    if (bytes.empty() || bytes.size() > buffer.size_bytes)
      throw std::runtime_error("a record has an impossible size");
    std::memcpy(buffer.data + used_bytes, bytes.data(), bytes.size());
    return std::exchange(used_bytes, used_bytes + bytes.size());
  };
  for (const json& record : event.at("records")) {
    const size_t offset = append(record);
    walk.offsets.insert(offset);
  }
  if (event.contains("unreadable")) append(event["unreadable"]);
  walk.last_result = static_cast<CUptiResult>(event.at("walk_result").get<int>());
  hand_back();
}

void CallBack(size_t index) {
  State& state = Shared();
  const json& event = state.events[index];
  const int domain = event.at("domain");
  const uint32_t id = event.at("id");
  if (const std::lock_guard lock(state.mutex); state.enabled_callbacks.count({domain, id}) == 0)
    return;
  // The ids that the client was given inside the callback follow it on its thread.
  for (size_t later = index + 1; later < state.events.size(); ++later) {
    const json& answer = state.events[later];
    if (answer.at("thread") != event.at("thread")) continue;
    if (answer.at("event") != "id") break;
    state.ids[answer.at("handle").get<uintptr_t>()] = &answer;
  }
  const void* const data = Restore(event.at("data"));
  // A recording has none of its program's scopes. This one shows whether replayed nodes are traced
  // back to their capture.
  const bool captures =
      domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED;
  if (captures) nvtxRangePushA("captured");
  state.subscriber(state.subscriber_data, static_cast<CUpti_CallbackDomain>(domain), id, data);
  if (captures) nvtxRangePop();
}

void PlayEvents(size_t begin, size_t end) {
  State& state = Shared();
  for (size_t index = begin; index < end; ++index) {
    const json& event = state.events[index];
    std::this_thread::sleep_until(state.start +
                                  std::chrono::nanoseconds(event.at("elapsed_ns").get<int64_t>()));
    if (std::abs(ClockOriginNs(event) - state.clock_origin_ns) > kSmallestStepNs)
      state.clock_origin_ns = ClockOriginNs(event);
    const json& kind = event.at("event");
    if (kind == "request") state.lent[event.at("buffer").get<int>()] = Borrow();
    if (kind == "completion") Complete(event);
    if (kind == "callback") CallBack(index);
    if (kind == "dropped") state.dropped += event.at("count").get<size_t>();
  }
}

template <class Id>
CUptiResult FindId(const void* handle, Id* id) {
  const auto found = Shared().ids.find(reinterpret_cast<uintptr_t>(handle));
  if (found == Shared().ids.end()) return CUPTI_ERROR_INVALID_PARAMETER;
  *id = found->second->at("id").template get<Id>();
  return static_cast<CUptiResult>(found->second->at("result").template get<int>());
}

}  // namespace

void Load(const std::string& path) {
  State& state = Shared();
  state.events = recording::ReadEvents(path);
  state.last_forced_flush = state.events.size();
  for (size_t index = 1; index < state.events.size(); ++index) {
    if (state.events[index].value("forced", false)) state.last_forced_flush = index;
  }
  state.cupti_version = state.events[0].at("cupti_version");
  state.subscribed_ns = state.events[0].at("elapsed_ns");
  state.runtime_calls = state.events[0].at("runtime_calls").get<CallNames>();
  state.driver_calls = state.events[0].at("driver_calls").get<CallNames>();
  state.clock_origin_ns = ClockOriginNs(state.events[0]);
  for (const auto& [name, value] : state.events[0].at("settings").items())
    setenv(name.c_str(), value.get<std::string>().c_str(), /*replace=*/1);
}

void Play() {
  State& state = Shared();
  if (state.request == nullptr) throw std::runtime_error("no client attached to the player");
  PlayEvents(1, state.last_forced_flush);
  state.awaits_forced_flush = true;
}

}  // namespace player

using player::Shared;

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = Shared().cupti_version;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* now_ns) {
  *now_ns = Shared().clock_origin_ns +
            std::chrono::nanoseconds(player::Clock::now() - Shared().start).count();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  if (domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API)
    return CUPTI_ERROR_INVALID_PARAMETER;
  const player::CallNames& names =
      domain == CUPTI_CB_DOMAIN_RUNTIME_API ? Shared().runtime_calls : Shared().driver_calls;
  const auto found = names.find(std::to_string(id));
  if (found == names.end()) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = found->second.c_str();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void* data) {
  Shared().subscriber = callback;
  Shared().subscriber_data = data;
  Shared().start = player::Clock::now() - std::chrono::nanoseconds(Shared().subscribed_ns);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  const std::lock_guard lock(Shared().mutex);
  if (on != 0) {
    Shared().enabled_callbacks.emplace(domain, id);
  } else {
    Shared().enabled_callbacks.erase({domain, id});
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  Shared().request = request;
  Shared().complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  if ((flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0 &&
      Shared().awaits_forced_flush.exchange(false)) {
    player::PlayEvents(Shared().last_forced_flush, Shared().events.size());
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t, CUpti_Activity** record) {
  const std::lock_guard lock(Shared().mutex);
  const player::Walk& walk = Shared().walks[buffer];
  const auto next = *record == nullptr
                        ? walk.offsets.begin()
                        : walk.offsets.upper_bound(reinterpret_cast<uint8_t*>(*record) - buffer);
  if (next == walk.offsets.end()) return walk.last_result;
  *record = reinterpret_cast<CUpti_Activity*>(buffer + *next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  *dropped = Shared().dropped.exchange(0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) { return player::FindId(node, id); }

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* id) {
  return player::FindId(context, id);
}

// A recording holds what was enabled when it was made, so these have nothing to do.
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return CUPTI_SUCCESS; }
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityEnable(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, size_t*, void*) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiGetResultString(CUptiResult, const char**) { return CUPTI_ERROR_NOT_SUPPORTED; }
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId, uint8_t) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId, uint8_t) { return CUPTI_SUCCESS; }
