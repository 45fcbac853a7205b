// The CUDA runtime, loaded on first use. A call that fails ends the probe and says why.
#pragma once

namespace gpuscope::probe {

// Launches a kernel with <<<>>>, and waits for it.
void LaunchThroughRuntime();

// Calls a function that takes no arguments, such as cudaProfilerStart.
void CallRuntime(const char* function);

}  // namespace gpuscope::probe
