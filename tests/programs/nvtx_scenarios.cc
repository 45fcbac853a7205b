#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

#include "programs/scenario.h"

namespace {

nvtxEventAttributes_t Registered(nvtxStringHandle_t name) {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = name;
  return attributes;
}

}  // namespace

SCENARIO(nvtx_forms) {
  nvtxNameOsThreadA(gettid(), "chosen name, longer than the kernel allows");
  const int popped = nvtxRangePop();
  std::printf("%d %d\n", popped, nvtxRangePushA("push"));
  {
    GPUSCOPE("ours");
    nvtxRangePushW(L"wide \u00e9\u4e16\U0001F680");
    nvtxMarkA("mark");
    nvtxRangePop();
  }
  nvtxRangePop();
  const nvtxRangeId_t range = nvtxRangeStartA("started");
  std::thread([range] { nvtxRangeEnd(range); }).join();
}

SCENARIO(nvtx_domains) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  Require(domain == nvtxDomainCreateA("library"), "a name identifies a domain");
  nvtxEventAttributes_t attributes = Registered(nvtxDomainRegisterStringA(domain, "registered"));
  attributes.payloadType = NVTX_PAYLOAD_TYPE_INT64;
  attributes.payload.llValue = -3;
  nvtxDomainRangePushEx(domain, &attributes);
  nvtxRangePushA("default");
  nvtxDomainRangePop(domain);
  nvtxMarkA("only default is open");
  nvtxRangePop();
  nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &attributes));
}

SCENARIO(one_of_each) {
  GPUSCOPE("outer");
  gpuscope::Range range("range");
  for (int i = 0; i < 2; ++i) {
    GPUSCOPE("inner");
  }
  gpuscope::Mark("mark");
}
