// libcufft: what PyTorch needs in order to load. NVIDIA's crashes without the real driver.
#include "unmodelled/unmodelled.h"

constexpr int kNotSupported = 16;

SIM_UNMODELLED(cufftCreate, kNotSupported)
SIM_UNMODELLED(cufftDestroy, kNotSupported)
SIM_UNMODELLED(cufftSetAutoAllocation, kNotSupported)
SIM_UNMODELLED(cufftSetStream, kNotSupported)
SIM_UNMODELLED(cufftSetWorkArea, kNotSupported)
SIM_UNMODELLED(cufftXtExec, kNotSupported)
SIM_UNMODELLED(cufftXtMakePlanMany, kNotSupported)
