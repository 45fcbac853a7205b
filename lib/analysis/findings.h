// What in a trace should someone act on?
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/trace.h"

namespace gpuscope::analysis {

struct SourceLine {
  std::string file;
  uint32_t line = 0;
};

struct Finding {
  std::string kind;
  std::string scope;  // a path
  uint64_t count = 0;
  std::optional<int64_t> gain_ns;  // empty where time is not the issue
  std::string message;
  std::vector<SourceLine> stack;  // innermost first
};

// Scopes that outlived their parent or their thread, and so are in no table.
std::vector<Finding> FindUnclosedScopes(const model::Trace& trace);

}  // namespace gpuscope::analysis
