// The seam between the driver and CUPTI. The driver works with no tool attached.
#pragma once

#include <cupti_activity.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/clock.h"

namespace sim {

// The driver holds none of its locks while it calls these.
class Tool {
 public:
  // A call begins. The result is for KeepsId.
  virtual uint64_t EnterCall(CUpti_CallbackDomain domain, uint32_t id) = 0;
  // The call ends. Whether the thread now keeps its correlation id for good.
  virtual bool KeepsId(CUpti_CallbackDomain domain, uint32_t id, uint64_t entry) = 0;
  virtual bool WantsCallback(CUpti_CallbackDomain domain, uint32_t id) = 0;
  virtual void Callback(CUpti_CallbackDomain domain, uint32_t id, const void* data) = 0;
  // `record` has the layout of the headers. It is unfinished until `running` has ended.
  virtual void Record(const void* record, size_t size_bytes, Span running) = 0;
  // The calling thread's id, as API records carry it.
  virtual uint32_t ThreadId() = 0;

 protected:
  ~Tool() = default;
};

// The tool must live for good.
void AttachTool(Tool* tool);
Tool* AttachedTool();

// The kinds of client code that the simulator calls. Each has rules on what it may call back.
enum class Callback { kNone, kInjection, kApi, kResource, kState, kBuffer };

// Marks the thread as running client code.
class CallbackScope {
 public:
  explicit CallbackScope(Callback callback);
  ~CallbackScope();
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;

  static Callback Current();

 private:
  Callback outer_;
};

inline constexpr size_t kActivityKinds = 64;

// What CUPTI did, for the log's summary.
struct Tally {
  std::atomic<bool> enabled[kActivityKinds];
  std::atomic<uint64_t> produced[kActivityKinds];  // Dropped records included.
  std::atomic<uint64_t> dropped[kActivityKinds];
  std::atomic<uint64_t> buffers_requested;  // Refused requests included.
  std::atomic<uint64_t> buffers_refused;
  std::atomic<uint64_t> buffers_completed;
  std::atomic<uint64_t> cupti_calls;
  std::atomic<uint64_t> api_callbacks;
  std::atomic<uint64_t> resource_callbacks;
  std::atomic<uint64_t> intercepted_calls;
  std::atomic<bool> hardware_trace;
};

Tally& GetTally();

}  // namespace sim
