#include "tests/client.h"

#include <cstdlib>

#include "core/settings.h"

namespace sim {

Client& Client::Get() {
  static auto* const client = new Client;
  return *client;
}

void Client::Attach(const std::vector<CUpti_ActivityKind>& kinds) {
  const auto check = [](CUptiResult result) {
    if (result != CUPTI_SUCCESS) Abort("the test client could not attach");
  };
  const auto forward = [](void* /*user_data*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data) { Get().on_callback(domain, id, data); };
  check(cuptiSubscribe(&subscriber, forward, nullptr));
  check(cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM));
  check(cuptiActivityRegisterCallbacks(Request, Complete));
  for (const CUpti_ActivityKind kind : kinds) check(cuptiActivityEnableAndDump(kind));
  if (on_callback) check(cuptiEnableAllDomains(1, subscriber));
}

std::vector<Client::Buffer> Client::Returned() {
  const std::lock_guard lock(mutex_);
  return returned_;
}

void Client::Request(uint8_t** buffer, size_t* size_bytes, size_t* max_records) {
  Client& client = Get();
  if (client.requests_to_refuse > 0) {
    --client.requests_to_refuse;
    *buffer = nullptr;
    return;
  }
  const std::lock_guard lock(client.mutex_);
  *buffer = client.lent_.emplace_back(client.buffer_bytes, 0xAB).data();
  *size_bytes = client.buffer_bytes;
  *max_records = 0;
}

void Client::Complete(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer,
                      size_t /*size_bytes*/, size_t valid_bytes) {
  Client& client = Get();
  if (client.on_return) client.on_return();
  const std::lock_guard lock(client.mutex_);
  client.returned_.push_back({{buffer, buffer + valid_bytes}, std::this_thread::get_id()});
}

}  // namespace sim
