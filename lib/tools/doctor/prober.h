// Runs tasks of the probe, each in a process of its own.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/injection.h"
#include "core/model/trace.h"
#include "tools/doctor/child.h"

namespace gpuscope::doctor {

using Json = nlohmann::ordered_json;

struct Probed {
  absl::Status status;
  Json facts = Json::object();  // what it told, even if it then failed
};

struct Prober {
  // The library is off unless `changes` set GPUSCOPE.
  Probed Run(std::vector<std::string> task, Variables changes = {}) const;

  // Runs it with GPUSCOPE=1, and reads the trace that it leaves in `folder`/`name`.
  absl::StatusOr<model::Trace> Record(const std::string& task, const std::string& name,
                                      Variables changes = {}) const;

  std::string library;  // libgpuscope.so; the probe is in a folder beside it
  std::string folder;   // new, and for this run's traces alone
  int64_t timeout_ns = 0;
};

absl::StatusOr<model::Trace> LoadTraceIn(const std::string& folder);

}  // namespace gpuscope::doctor
