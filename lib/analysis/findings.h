// Something in a trace that someone should act on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/stacks.h"

namespace gpuscope::analysis {

struct Finding {
  std::string kind;
  std::string scope;  // a path
  uint64_t count = 0;
  std::optional<int64_t> gain_ns;        // the most that a fix can gain; empty if not about time
  std::string message;                   // what happened, in one sentence
  std::string advice;                    // what to try, in one sentence
  std::vector<model::SourceLine> stack;  // the place to blame, then its callers
  uint32_t process = 0;                  // which of the traces
};

}  // namespace gpuscope::analysis
