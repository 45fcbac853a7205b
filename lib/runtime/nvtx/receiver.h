// Records the NVTX ranges and marks of the host and of the libraries it uses.
#pragma once

namespace gpuscope::runtime {

// Installs the handlers in one module; each module that uses NVTX asks once.
// `get_export_table` is the argument of InitializeInjectionNvtx2.
bool InstallNvtxHandlers(void* get_export_table);

// Likewise for extended payloads, with the argument of InitializeInjectionNvtxExtension.
bool InstallNvtxExtensionHandlers(void* module_info);

}  // namespace gpuscope::runtime
