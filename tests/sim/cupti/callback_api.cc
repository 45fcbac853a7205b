// libcupti: the callback API.
#include <cupti_callbacks.h>

#include <cstdio>
#include <memory>

#include "core/api_names.h"
#include "core/settings.h"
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
Switches* SwitchesOf(Tracer& tracer, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
  Subscriber* subscriber = tracer.subscriber;
  const CUpti_CallbackDomain end =
      Version() > kCupti12_1 ? CUPTI_CB_DOMAIN_SIZE : CUPTI_CB_DOMAIN_STATE;
  const bool valid = subscriber != nullptr && subscriber == reinterpret_cast<Subscriber*>(handle) &&
                     subscriber->callback != nullptr && domain != CUPTI_CB_DOMAIN_INVALID &&
                     domain < end;
  return valid ? &subscriber->enabled[domain] : nullptr;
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
  Tracer& tracer = Enter(__func__);
  auto* expected = reinterpret_cast<Subscriber*>(handle);
  return handle != nullptr && tracer.subscriber.compare_exchange_strong(expected, nullptr)
             ? CUPTI_SUCCESS
             : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  Switches* switches = SwitchesOf(Enter(__func__), handle, domain);
  if (switches == nullptr || !IsCallbackId(domain, id)) return CUPTI_ERROR_INVALID_PARAMETER;
  switches->Set(id, on != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle handle,
                              CUpti_CallbackDomain domain) {
  Switches* switches = SwitchesOf(Enter(__func__), handle, domain);
  if (switches == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  switches->SetAll(on != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableAllDomains(uint32_t on, CUpti_SubscriberHandle handle) {
  Tracer& tracer = Enter(__func__);
  CUptiResult result = CUPTI_ERROR_INVALID_PARAMETER;
  for (int domain = 0; domain < CUPTI_CB_DOMAIN_SIZE; ++domain) {
    if (Switches* switches =
            SwitchesOf(tracer, handle, static_cast<CUpti_CallbackDomain>(domain))) {
      switches->SetAll(on != 0);
      result = CUPTI_SUCCESS;
    }
  }
  return result;
}

CUptiResult cuptiGetCallbackState(uint32_t* on, CUpti_SubscriberHandle handle,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const Switches* switches = SwitchesOf(Enter(__func__), handle, domain);
  if (on == nullptr || switches == nullptr || !IsCallbackId(domain, id)) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  *on = switches->Get(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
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
