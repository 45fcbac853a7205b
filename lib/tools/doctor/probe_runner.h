// Runs tasks of the probe, the helper program that makes the doctor's CUDA calls. Each task gets a
// new process.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/model/trace.h"
#include "tools/doctor/child.h"

namespace gpuscope::doctor {

using Json = nlohmann::ordered_json;

struct ProbeResult {
  absl::Status status;
  Json facts = Json::object();  // all that the probe emitted, even if it then failed
};

struct ProbeRunner {
  // The library is off unless `changes` set GPUSCOPE.
  ProbeResult Run(std::vector<std::string> task, EnvironmentChanges changes = {}) const;

  // Runs the task with GPUSCOPE=1, and loads the trace that it writes to `folder`/`name`.
  absl::StatusOr<model::Trace> Record(const std::string& task, const std::string& name,
                                      EnvironmentChanges changes = {}) const;

  std::string library;  // libgpuscope.so; the probe is in a folder beside it
  std::string folder;   // a new folder, which holds only this run's traces
  int64_t timeout_ns = 0;
};

// Fails unless the folder holds exactly one trace.
absl::StatusOr<model::Trace> LoadTraceIn(const std::string& folder);

}  // namespace gpuscope::doctor
