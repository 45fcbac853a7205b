// The probe's access to the CUDA runtime, which is loaded on first use. If a runtime call fails,
// the probe exits with an error.
#pragma once

namespace gpuscope::probe {

// Launches a kernel with <<<>>>, and waits for it.
void LaunchThroughRuntime();

// Calls a function that takes no arguments, such as cudaProfilerStart.
void CallRuntime(const char* function);

}  // namespace gpuscope::probe
