// The tasks of the probe: the program in which `gpuscope doctor` meets the driver and CUPTI, so
// that a crash or a hang there costs only a child process. A process runs one task.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace gpuscope::probe {

using Json = nlohmann::ordered_json;
using Arguments = std::vector<std::string>;

// Prints the members of `facts` as one line, at once, so that they outlive a crash.
void Tell(const Json& facts);

// Tells {"error": why} and ends the process.
[[noreturn]] void GiveUp(const std::string& why);

// A file beside the probe.
std::string OwnFile(const std::string& name);

// inspect.cc
void Inspect(const Arguments&);
void TryInjection(const Arguments&);

// work.cc
void RunKnownWork(const Arguments&);
void ExitWhileBusy(const Arguments&);
// Arguments: milliseconds for each loop; then "bare", "paused", "snapshot" or "plain".
void TimeLoops(const Arguments& arguments);

// memory_experiments.cc
void TryVirtualMemory(const Arguments&);
void TryGraphAllocation(const Arguments&);
void TryPageableUpload(const Arguments&);

// flush_experiments.cc
void TryBusyFlush(const Arguments&);
void TryForcedFlush(const Arguments&);

// id_experiments.cc
void TryRuntimeLaunch(const Arguments&);
void TryWithoutApiTracing(const Arguments&);
void TryGraphIds(const Arguments&);
void TryDeviceIds(const Arguments&);

}  // namespace gpuscope::probe
