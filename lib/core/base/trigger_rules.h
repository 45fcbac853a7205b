// Parses GPUSCOPE_TRIGGER, the rules that make the flight recorder save a snapshot.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuscope::base {

// `decode>50ms` or `decode>3x`. One of the two limits is set.
struct ScopeRule {
  std::string text;  // as typed
  std::string scope;
  int64_t budget_ns = 0;
  double median_multiple = 0;
};

// `slow`, `slow=3x` or `slow=20ms`. A step must pass both limits.
struct SlowStepRule {
  std::string text;       // as typed
  double multiple = 1;    // of the time that its load accounts for
  int64_t excess_ns = 0;  // beyond that time
};

struct TriggerRules {
  std::vector<ScopeRule> scopes;
  std::optional<SlowStepRule> slow_step;
  int64_t hang_ns = 0;  // 0: hangs are not watched for
  std::string hang_text;
  int signal = 0;  // 0: none
  std::string signal_text;
  bool crash = false;
};

// A rule that is not understood adds a line to `problems`; the other rules still apply.
TriggerRules ParseTriggerRules(absl::string_view text, std::vector<std::string>& problems);

}  // namespace gpuscope::base
