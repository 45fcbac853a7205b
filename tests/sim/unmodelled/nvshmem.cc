// libnvshmem_host: what PyTorch needs in order to load. Most of these functions have no way to
// report an error, so they end the process.
#include <cstdlib>

#include "unmodelled/unmodelled.h"

#define SIM_FATAL(name)    \
  extern "C" void name() { \
    sim::Refuse(#name, 0); \
    std::abort();          \
  }

// 0 means that NVSHMEM has not been started.
extern "C" int nvshmemid_init_status() { return 0; }

SIM_FATAL(nvshmem_free)
SIM_FATAL(nvshmem_info_get_version)
SIM_FATAL(nvshmem_malloc)
SIM_FATAL(nvshmem_ptr)
SIM_FATAL(nvshmem_team_n_pes)
SIM_FATAL(nvshmem_team_split_strided)
SIM_FATAL(nvshmemid_hostlib_finalize)
SIM_FATAL(nvshmemid_hostlib_init_attr)
SIM_FATAL(nvshmemx_alltoallmem_on_stream)
SIM_FATAL(nvshmemx_broadcastmem_on_stream)
SIM_FATAL(nvshmemx_cumodule_init)
SIM_FATAL(nvshmemx_get_uniqueid)
SIM_FATAL(nvshmemx_getmem_on_stream)
SIM_FATAL(nvshmemx_mc_ptr)
SIM_FATAL(nvshmemx_putmem_on_stream)
SIM_FATAL(nvshmemx_putmem_signal_on_stream)
SIM_FATAL(nvshmemx_set_attr_uniqueid_args)
SIM_FATAL(nvshmemx_signal_wait_until_on_stream)
