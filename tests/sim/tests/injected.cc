// A profiler for CUDA_INJECTION64_PATH. It prints the kernels and runtime calls that it gets.
#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "tests/client.h"

namespace sim {
namespace {

void PrintRecords() {
  for (const auto& kernel : Client::Get().Kernels(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)) {
    std::fprintf(stderr, "kernel %s %" PRIu64 " %" PRIu64 "\n", kernel.name, kernel.start,
                 kernel.end);
  }
  for (const auto& call : Client::Get().Records<CUpti_ActivityAPI>(CUPTI_ACTIVITY_KIND_RUNTIME)) {
    const char* name = "unknown";
    cuptiGetCallbackName(CUPTI_CB_DOMAIN_RUNTIME_API, call.cbid, &name);
    std::fprintf(stderr, "call %s thread %u\n", name, call.threadId);
  }
}

}  // namespace

extern "C" int InitializeInjection() {
  uint64_t now_ns = 0;
  cuptiGetTimestamp(&now_ns);
  std::fprintf(stderr, "injected at second %" PRIu64 "\n", now_ns / 1'000'000'000);
  Client::Get().requests_to_refuse = std::getenv("REFUSE_AT_FIRST") != nullptr ? 3 : 0;
  Client::Get().Attach();
  cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020, 0);
  return std::atexit(PrintRecords) == 0;
}

}  // namespace sim
