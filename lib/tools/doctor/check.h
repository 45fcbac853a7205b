// The result of one of the doctor's checks, which is one line of its output.
#pragma once

#include <string>
#include <vector>

#include "absl/algorithm/container.h"

namespace gpuscope::doctor {

enum class Result { kOk, kWarning, kFailed };

struct Check {
  std::string name;
  Result result = Result::kOk;
  std::string detail;
  std::string remedy;  // empty only if the result is kOk
};

using Checks = std::vector<Check>;

inline Check Passed(std::string name, std::string detail) {
  return {std::move(name), Result::kOk, std::move(detail), ""};
}
inline Check Warned(std::string name, std::string detail, std::string remedy) {
  return {std::move(name), Result::kWarning, std::move(detail), std::move(remedy)};
}
inline Check Failed(std::string name, std::string detail, std::string remedy) {
  return {std::move(name), Result::kFailed, std::move(detail), std::move(remedy)};
}

inline bool AnyFailed(const Checks& checks) {
  return absl::c_any_of(checks, [](const Check& check) { return check.result == Result::kFailed; });
}

inline constexpr char kReportBugRemedy[] =
    "run `gpuscope doctor --json -o DIR`, and send its output and DIR with a bug report";

}  // namespace gpuscope::doctor
