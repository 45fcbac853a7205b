// Finds the scopes and ranges that ended over their budget, or far over their recent median.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/base/trigger_rules.h"
#include "core/format/records.h"

namespace gpuscope::runtime {

class ScopeTriggers {
 public:
  struct Overrun {
    const format::Scope* scope;
    const base::ScopeRule* rule;
    int64_t limit_ns;
  };

  explicit ScopeTriggers(const std::vector<base::ScopeRule>& rules);

  // One overrun for each scope, however many rules it broke, in order of ending. They point into
  // `batch`.
  std::vector<Overrun> Check(const format::Records& batch);

  // The rules' text, as the user typed it. Empty if the program had no scopes at all.
  std::vector<std::string> RulesThatNeverMatched() const;

 private:
  static constexpr size_t kRecentRuns = 128;

  struct RuleState {
    const base::ScopeRule* rule;
    uint64_t seen = 0;
    int64_t limit_ns = format::kMaxTimeNs;
    std::array<int64_t, kRecentRuns> recent_ns{};

    void AddDuration(int64_t duration_ns);
  };

  std::vector<RuleState> rule_states_;
  bool any_scope_seen_ = false;
};

}  // namespace gpuscope::runtime
