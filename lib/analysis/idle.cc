#include "analysis/idle.h"

namespace gpuscope::analysis {

Idle SplitIdle(const model::Trace& /*trace*/, const std::vector<base::CallRole>& /*call_role*/) {
  return {};
}

}  // namespace gpuscope::analysis
