// What the client has switched on, and the rules on when it may call CUPTI.
#pragma once

#include <cupti_activity.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "core/tool.h"
#include "cupti/buffers.h"
#include "cupti/call_switches.h"
#include "cupti/client_clock.h"
#include "cupti/faults.h"

namespace sim {

struct Subscriber {
  CUpti_CallbackFunc callback = nullptr;
  void* user_data = nullptr;
  std::string name;
  std::atomic<bool> enabled[CUPTI_CB_DOMAIN_SIZE][kCallbackSlots] = {};
};

class Tracer final : public Tool {
 public:
  // Attaches to the driver on first use.
  static Tracer& Get();

  uint64_t EnterCall(CUpti_CallbackDomain domain, uint32_t id) override;
  bool KeepsId(CUpti_CallbackDomain domain, uint32_t id, uint64_t entry) override;
  bool WantsCallback(CUpti_CallbackDomain domain, uint32_t id) override;
  void Callback(CUpti_CallbackDomain domain, uint32_t id, const void* data) override;
  void Record(const void* record, size_t size_bytes, Span running) override;
  uint32_t ThreadId() override;

  void SetKind(CUpti_ActivityKind kind, bool on);
  void SetCallback(Subscriber& client, CUpti_CallbackDomain domain, uint32_t id, bool on);
  void SetDomain(Subscriber& client, CUpti_CallbackDomain domain, bool on);
  void DisableCallbacks(Subscriber& client);
  // Returns all buffers and forgets what the client had switched on.
  void Finalize();

  // Keeps a block that nothing here will free from counting as a leak.
  template <typename T>
  T* KeepReachable(T* block) {
    const std::lock_guard lock(kept_mutex_);
    kept_.push_back(block);
    return block;
  }

  Buffers buffers;
  ClientClock clock;
  // Never freed, since a callback can still be running after cuptiUnsubscribe.
  std::atomic<Subscriber*> subscriber{nullptr};
  CallSwitches calls;
  std::atomic<bool> unfinished_queries;
  std::atomic<CUpti_ActivityThreadIdType> thread_id_type{CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT};

 private:
  Tracer();
  bool Wants(const void* record) const;
  uint32_t RecordInternalLaunch();
  void FailFatally();

  KernelFaults faults_;
  std::atomic<uint64_t> record_count_{0};
  std::mutex kept_mutex_;
  std::vector<const void*> kept_;
};

// Every entry point begins with one of these three, passing its name. They abort on a broken rule.
void EnterPure();  // For the functions that use none of CUPTI's state.
Tracer& Enter(const char* function);
Tracer& EnterActivity(const char* function);

void CheckFlushIsAllowed(const char* function);

}  // namespace sim
