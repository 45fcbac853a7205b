// A library with its own copy of NVTX, which looks for a receiver by itself.
#include <nvtx3/nvToolsExt.h>

extern "C" void InsideRange(void (*work)()) {
  nvtxRangePushA("module");
  work();
  nvtxRangePop();
}
