// Stands in for Nsight Systems: an NVTX tool that prints what it is told.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstdio>

namespace {

constexpr nvtxRangeId_t kRangeId = 0xFEDCBA9876543210;

nvtxDomainHandle_t CreateDomain(const char* name) {
  static char handle;
  std::printf("domain %s\n", name);
  return reinterpret_cast<nvtxDomainHandle_t>(&handle);
}
int Push(nvtxDomainHandle_t, const nvtxEventAttributes_t* event) {
  return std::printf("push %s\n", event->message.ascii);
}
int Pop(nvtxDomainHandle_t) { return std::printf("pop\n"); }
nvtxRangeId_t Start(nvtxDomainHandle_t, const nvtxEventAttributes_t* event) {
  std::printf("start %s\n", event->message.ascii);
  return kRangeId;
}
void End(nvtxDomainHandle_t, nvtxRangeId_t id) { std::puts(id == kRangeId ? "end" : "wrong end"); }
void Mark(nvtxDomainHandle_t, const nvtxEventAttributes_t* event) {
  std::printf("mark %s\n", event->message.ascii);
}

}  // namespace

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
  NvtxFunctionTable table = nullptr;
  static_cast<const NvtxExportTableCallbacks*>(get_export_table(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, nullptr);
  const auto set = [&](int id, auto handler) {
    *table[id] = reinterpret_cast<NvtxFunctionPointer>(handler);
  };
  set(NVTX_CBID_CORE2_DomainCreateA, CreateDomain);
  set(NVTX_CBID_CORE2_DomainRangePushEx, Push);
  set(NVTX_CBID_CORE2_DomainRangePop, Pop);
  set(NVTX_CBID_CORE2_DomainRangeStartEx, Start);
  set(NVTX_CBID_CORE2_DomainRangeEnd, End);
  set(NVTX_CBID_CORE2_DomainMarkEx, Mark);
  return 1;
}
