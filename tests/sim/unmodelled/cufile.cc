// libcufile: what PyTorch needs in order to load.
#include "unmodelled/unmodelled.h"

constexpr int kPlatformNotSupported = 5007;

SIM_UNMODELLED(cuFileBufDeregister, kPlatformNotSupported)
SIM_UNMODELLED(cuFileBufRegister, kPlatformNotSupported)
SIM_UNMODELLED(cuFileHandleDeregister, kPlatformNotSupported)
SIM_UNMODELLED(cuFileHandleRegister, kPlatformNotSupported)
SIM_UNMODELLED(cuFileRead, -kPlatformNotSupported)
SIM_UNMODELLED(cuFileWrite, -kPlatformNotSupported)
