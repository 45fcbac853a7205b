// libcusparseLt: what PyTorch needs in order to load.
#include "unmodelled/unmodelled.h"

constexpr int kNotSupported = 10;

SIM_UNMODELLED(cusparseLtDenseDescriptorInit, kNotSupported)
SIM_UNMODELLED(cusparseLtInit, kNotSupported)
SIM_UNMODELLED(cusparseLtMatDescriptorDestroy, kNotSupported)
SIM_UNMODELLED(cusparseLtMatmul, kNotSupported)
SIM_UNMODELLED(cusparseLtMatmulAlgGetAttribute, kNotSupported)
SIM_UNMODELLED(cusparseLtMatmulAlgSelectionInit, kNotSupported)
SIM_UNMODELLED(cusparseLtMatmulAlgSetAttribute, kNotSupported)
SIM_UNMODELLED(cusparseLtMatmulDescSetAttribute, kNotSupported)
SIM_UNMODELLED(cusparseLtMatmulDescriptorInit, kNotSupported)
SIM_UNMODELLED(cusparseLtMatmulGetWorkspace, kNotSupported)
SIM_UNMODELLED(cusparseLtMatmulPlanDestroy, kNotSupported)
SIM_UNMODELLED(cusparseLtMatmulPlanInit, kNotSupported)
SIM_UNMODELLED(cusparseLtMatmulSearch, kNotSupported)
SIM_UNMODELLED(cusparseLtSpMMACompress2, kNotSupported)
SIM_UNMODELLED(cusparseLtSpMMACompressedSize2, kNotSupported)
SIM_UNMODELLED(cusparseLtStructuredDescriptorInit, kNotSupported)
