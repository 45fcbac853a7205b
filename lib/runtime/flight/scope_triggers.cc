#include "runtime/flight/scope_triggers.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"

namespace gpuscope::runtime {

ScopeTriggers::ScopeTriggers(const std::vector<base::ScopeRule>& rules) {
  for (const base::ScopeRule& rule : rules) {
    Watch& watch = watches_.emplace_back(Watch{&rule});
    if (rule.budget_ns > 0) watch.limit_ns = rule.budget_ns;
  }
}

void ScopeTriggers::Watch::Note(int64_t duration_ns) {
  constexpr uint64_t kStride = 16;  // the limit is recomputed after this many runs
  recent_ns[seen++ % kRecent] = duration_ns;
  if (rule->budget_ns > 0 || seen % kStride != 0) return;
  std::array<int64_t, kRecent> sorted = recent_ns;
  const size_t count = std::min<uint64_t>(seen, kRecent);
  std::nth_element(sorted.begin(), sorted.begin() + count / 2, sorted.begin() + count);
  const double limit = rule->times_median * static_cast<double>(sorted[count / 2]);
  limit_ns = static_cast<int64_t>(std::min(limit, 1e18));
}

std::vector<ScopeTriggers::Overrun> ScopeTriggers::Check(const format::Records& batch) {
  any_scope_seen_ |= !batch.scopes.empty();
  absl::flat_hash_map<uint32_t, std::vector<Watch*>> by_site;
  for (uint32_t site = 1; site < batch.sites.size(); ++site) {
    for (Watch& watch : watches_) {
      if (watch.rule->scope == batch.strings[batch.sites[site].name]) {
        by_site[site].push_back(&watch);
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
    for (Watch* watch : by_site[scope->site]) {
      if (scope->duration_ns > watch->limit_ns && !std::exchange(fired, true)) {
        overruns.push_back({scope, watch->rule, watch->limit_ns});
      }
      watch->Note(scope->duration_ns);
    }
  }
  return overruns;
}

std::vector<std::string> ScopeTriggers::RulesThatNeverMatched() const {
  std::vector<std::string> rules;
  for (const Watch& watch : watches_) {
    if (any_scope_seen_ && watch.seen == 0) rules.push_back(watch.rule->text);
  }
  return rules;
}

}  // namespace gpuscope::runtime
