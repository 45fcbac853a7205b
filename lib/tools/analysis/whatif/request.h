// A change that a user asks about, and the tasks of a trace that it applies to.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "tools/analysis/prediction/pricer.h"

namespace gpuscope::analysis {

struct EditRequest {
  enum class Kind : uint8_t { kRemoveWait, kScaleHost, kScaleKernel, kGraph, kOverlap };

  Kind kind = Kind::kRemoveWait;
  std::string name;  // a scope, a Python function, FILE:LINE or a kernel
  double factor = 1;
};

struct RequestMatch {
  bool is_known = false;  // the name is in a trace, even if there is nothing in it to change
  double changed = 0;     // how many waits, launches, transfers, kernels or stretches of host code
  std::set<std::string> kernels;     // that the name matched
  std::set<std::string> candidates;  // names that it could have been; bounded
};

// Adds what it finds to `match`.
replay::Edit ResolveRequest(const Pricer& pricer, const EditRequest& request, RequestMatch& match);

}  // namespace gpuscope::analysis
