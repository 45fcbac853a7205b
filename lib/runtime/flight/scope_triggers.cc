#include "runtime/flight/scope_triggers.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"

namespace gpuscope::runtime {

ScopeTriggers::ScopeTriggers(const std::vector<base::ScopeRule>& rules) {
  for (const base::ScopeRule& rule : rules) {
    RuleState& state = rule_states_.emplace_back(RuleState{&rule});
    if (rule.budget_ns > 0) state.limit_ns = rule.budget_ns;
  }
}

void ScopeTriggers::RuleState::AddDuration(int64_t duration_ns) {
  constexpr uint64_t kStride = 16;  // the limit is recomputed after this many runs
  recent_ns[seen++ % kRecentRuns] = duration_ns;
  if (rule->budget_ns > 0 || seen % kStride != 0) return;
  std::array<int64_t, kRecentRuns> sorted = recent_ns;
  const size_t count = std::min<uint64_t>(seen, kRecentRuns);
  std::nth_element(sorted.begin(), sorted.begin() + count / 2, sorted.begin() + count);
  const double limit = rule->median_multiple * static_cast<double>(sorted[count / 2]);
  limit_ns = static_cast<int64_t>(std::min(limit, 1e18));
}

std::vector<ScopeTriggers::Overrun> ScopeTriggers::Check(const format::Records& batch) {
  any_scope_seen_ |= !batch.scopes.empty();
  absl::flat_hash_map<uint32_t, std::vector<RuleState*>> by_site;
  for (uint32_t site = 1; site < batch.sites.size(); ++site) {
    for (RuleState& state : rule_states_) {
      if (state.rule->scope == batch.strings[batch.sites[site].name]) {
        by_site[site].push_back(&state);
      }
    }
  }
  if (by_site.empty()) return {};
  std::vector<const format::Scope*> ended;
  for (const format::Scope& scope : batch.scopes) {
    if (scope.state == pb::SCOPE_CLOSED && scope.kind != pb::SCOPE_MARK &&
        by_site.contains(scope.site)) {
      ended.push_back(&scope);
    }
  }
  absl::c_stable_sort(ended, [](auto* a, auto* b) { return a->end_ns() < b->end_ns(); });
  std::vector<Overrun> overruns;
  for (const format::Scope* scope : ended) {
    bool fired = false;
    for (RuleState* state : by_site[scope->site]) {
      if (scope->duration_ns > state->limit_ns && !std::exchange(fired, true)) {
        overruns.push_back({scope, state->rule, state->limit_ns});
      }
      state->AddDuration(scope->duration_ns);
    }
  }
  return overruns;
}

std::vector<std::string> ScopeTriggers::RulesThatNeverMatched() const {
  std::vector<std::string> rules;
  for (const RuleState& state : rule_states_) {
    if (any_scope_seen_ && state.seen == 0) rules.push_back(state.rule->text);
  }
  return rules;
}

}  // namespace gpuscope::runtime
