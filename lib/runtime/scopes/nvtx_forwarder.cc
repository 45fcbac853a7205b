#include "runtime/scopes/nvtx_forwarder.h"

#include <nvtx3/nvToolsExt.h>

#include <atomic>

#include "core/base/host_guards.h"

namespace gpuscope::runtime {
namespace {

nvtxDomainHandle_t Domain() {
  static std::atomic<nvtxDomainHandle_t> domain{nullptr};
  // Threads that race here get the same handle, since a name identifies a domain.
  if (domain.load() == nullptr) {
    const base::KeepErrno keep_errno;
    domain.store(nvtxDomainCreateA("gpuscope"));
  }
  return domain.load();
}

template <class Function>
auto WithName(Function function, absl::string_view name) {
  char text[1024];
  text[name.copy(text, sizeof text - 1)] = '\0';
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = text;
  return function(Domain(), &attributes);
}

}  // namespace

void ForwardPush(absl::string_view name) { WithName(nvtxDomainRangePushEx, name); }
void ForwardPop() { nvtxDomainRangePop(Domain()); }
uint64_t ForwardRangeStart(absl::string_view name) {
  return WithName(nvtxDomainRangeStartEx, name);
}
void ForwardRangeEnd(uint64_t id) { nvtxDomainRangeEnd(Domain(), id); }
void ForwardMark(absl::string_view name) { WithName(nvtxDomainMarkEx, name); }

bool IsForwarder(void* get_export_table) {
  return get_export_table == reinterpret_cast<void*>(NVTX_VERSIONED_IDENTIFIER(nvtxGetExportTable));
}

}  // namespace gpuscope::runtime
