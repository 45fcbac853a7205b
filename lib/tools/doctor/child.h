// Runs a child process with a timeout, and captures its output.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace gpuscope::doctor {

// How a child's environment differs from this process's; nullopt removes a variable.
using EnvironmentChanges = std::map<std::string, std::optional<std::string>>;

struct ChildOutcome {
  absl::Status status;  // DeadlineExceeded if it hung, Aborted if it crashed
  std::string out;
  std::string err;
};

ChildOutcome RunChild(const std::vector<std::string>& command, const EnvironmentChanges& changes,
                      int64_t timeout_ns);

// Kills the child that is running, and starts no more. Safe in a signal handler.
void CancelChildren();

}  // namespace gpuscope::doctor
