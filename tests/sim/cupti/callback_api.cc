// libcupti: the callback API.
#include <cupti_callbacks.h>

#include <cstdio>
#include <memory>

#include "core/api_names.h"
#include "core/settings.h"
#include "cupti/faults.h"
#include "cupti/release.h"
#include "cupti/tracer.h"

namespace sim {
namespace {

CUptiResult Subscribe(Tracer& tracer, CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                      void* user_data, const CUpti_SubscriberParams& params) {
  if (handle == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  auto fresh = std::make_unique<Subscriber>();
  fresh->callback = callback;
  fresh->user_data = user_data;
  if (params.subscriberName != nullptr) fresh->name = params.subscriberName;

  Subscriber* holder = nullptr;
  if (GetSettings().rival || !tracer.subscriber.compare_exchange_strong(holder, fresh.get())) {
    if (params.oldSubscriberName != nullptr) {
      std::snprintf(params.oldSubscriberName, params.oldSubscriberSize, "%s",
                    holder != nullptr ? holder->name.c_str() : "Simulated rival");
    }
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(tracer.KeepReachable(fresh.release()));
  return CUPTI_SUCCESS;
}

// Null unless `handle` is the subscriber, it has a callback, and the release has that domain.
Subscriber* ClientOf(Tracer& tracer, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
  Subscriber* subscriber = tracer.subscriber;
  const CUpti_CallbackDomain end =
      Version() > kCupti12_1 ? CUPTI_CB_DOMAIN_SIZE : CUPTI_CB_DOMAIN_STATE;
  const bool valid = subscriber != nullptr && subscriber == reinterpret_cast<Subscriber*>(handle) &&
                     subscriber->callback != nullptr && domain != CUPTI_CB_DOMAIN_INVALID &&
                     domain < end;
  return valid ? subscriber : nullptr;
}

bool IsCallbackId(CUpti_CallbackDomain domain, uint32_t id) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) return id < CUPTI_CBID_RESOURCE_SIZE;
  if (domain == CUPTI_CB_DOMAIN_STATE) return id < CUPTI_CBID_STATE_SIZE;
  return ApiNames(domain).empty() || FindApi(domain, id) != nullptr;
}

}  // namespace

extern "C" {

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* user_data) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  return Subscribe(Enter(__func__), handle, callback, user_data, {});
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                              void* user_data, CUpti_SubscriberParams* params) {
  Tracer& tracer = Enter(__func__);
  if (Version() < kCupti13_0_0) return CUPTI_ERROR_API_NOT_IMPLEMENTED;
  return Subscribe(tracer, handle, callback, user_data,
                   params != nullptr ? *params : CUpti_SubscriberParams{});
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  Tracer& tracer = Enter(__func__);
  auto* expected = reinterpret_cast<Subscriber*>(handle);
  if (handle == nullptr || !tracer.subscriber.compare_exchange_strong(expected, nullptr)) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  tracer.DisableCallbacks(*expected);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  Tracer& tracer = Enter(__func__);
  Subscriber* client = ClientOf(tracer, handle, domain);
  if (client == nullptr || !IsCallbackId(domain, id)) return CUPTI_ERROR_INVALID_PARAMETER;
  tracer.SetCallback(*client, domain, id, on != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle handle,
                              CUpti_CallbackDomain domain) {
  Tracer& tracer = Enter(__func__);
  Subscriber* client = ClientOf(tracer, handle, domain);
  if (client == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  tracer.SetDomain(*client, domain, on != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableAllDomains(uint32_t on, CUpti_SubscriberHandle handle) {
  Tracer& tracer = Enter(__func__);
  CUptiResult result = CUPTI_ERROR_INVALID_PARAMETER;
  for (int number = 0; number < CUPTI_CB_DOMAIN_SIZE; ++number) {
    const auto domain = static_cast<CUpti_CallbackDomain>(number);
    if (Subscriber* client = ClientOf(tracer, handle, domain)) {
      tracer.SetDomain(*client, domain, on != 0);
      result = CUPTI_SUCCESS;
    }
  }
  return result;
}

CUptiResult cuptiGetCallbackState(uint32_t* on, CUpti_SubscriberHandle handle,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const Subscriber* client = ClientOf(Enter(__func__), handle, domain);
  if (on == nullptr || client == nullptr || !IsCallbackId(domain, id)) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  *on = client->enabled[domain][SlotOf(id)];
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN;
  EnterPure();
  static const auto real =
      reinterpret_cast<decltype(&cuptiGetCallbackName)>(RealEntryPoint(__func__));
  if (real != nullptr) return real(domain, id, name);
  const ApiName* api = FindApi(domain, id);
  if (name == nullptr || api == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = api->full.c_str();
  return CUPTI_SUCCESS;
}

}  // extern "C"
}  // namespace sim
