#include "tools/diff/causes.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuscope::diff {
namespace {

struct BeforeAfter {
  void Add(const BeforeAfter& more) {
    before = {before.ns + more.before.ns, before.count + more.before.count};
    after = {after.ns + more.after.ns, after.count + more.after.count};
  }
  double delta_ns() const { return after.ns - before.ns; }
  bool on_both_sides() const { return before.count > 0 && after.count > 0; }

  Amount before;
  Amount after;
};
using ByScope = std::map<std::string, BeforeAfter>;

// `in_scope` is a kernel under one scope, and `all_scopes` is the same kernel's total.
std::string KindOfChange(const BeforeAfter& in_scope, const BeforeAfter& all_scopes) {
  if (all_scopes.before.count == 0) return "kernel_appeared";
  if (all_scopes.after.count == 0) return "kernel_vanished";
  if (!in_scope.on_both_sides()) return "kernel_count";
  const double by_count_ns =
      (in_scope.after.count - in_scope.before.count) * in_scope.before.ns / in_scope.before.count;
  if (std::abs(by_count_ns) > std::abs(in_scope.delta_ns() - by_count_ns)) return "kernel_count";
  return in_scope.delta_ns() > 0 ? "kernel_slower" : "kernel_faster";
}

BeforeAfter Sum(const ByScope& scopes) {
  BeforeAfter sum;
  for (const auto& [scope, amounts] : scopes) sum.Add(amounts);
  return sum;
}

// A kernel that vanished from some scopes and appeared in others has only moved. Merges those rows
// into one, under the new scope that has the most time.
void MergeMovedKernel(ByScope& scopes) {
  ByScope moves;
  for (const auto& row : scopes) {
    if (!row.second.on_both_sides()) moves.insert(row);
  }
  const BeforeAfter moved = Sum(moves);
  if (!moved.on_both_sides()) return;
  for (const auto& [scope, amounts] : moves) scopes.erase(scope);
  scopes[absl::c_max_element(moves, [](const auto& a, const auto& b) {
           return a.second.after.ns < b.second.after.ns;
         })->first] = moved;
}

// The scope that accounts for most of the change, if one does.
std::string MainScope(const ByScope& scopes) {
  const double delta_ns = Sum(scopes).delta_ns();
  const auto contribution = [&](const auto& row) {
    return std::copysign(1.0, delta_ns) * row.second.delta_ns();
  };
  const auto largest = absl::c_max_element(
      scopes, [&](const auto& a, const auto& b) { return contribution(a) < contribution(b); });
  return 2 * contribution(*largest) > std::abs(delta_ns) ? largest->first : "";
}

}  // namespace

int64_t RoundedNs(double ns) {
  constexpr auto kLimitNs = static_cast<double>(format::kMaxTimeNs) / 2;
  return std::llround(std::clamp(ns, -kLimitNs, kLimitNs));
}

std::vector<Cause> FindCauses(const Parts& before, const Parts& after, int64_t delta_ns) {
  std::map<std::pair<PartKind, std::string>, ByScope> by_name;
  for (const auto& [parts, side] :
       {std::pair(&before, &BeforeAfter::before), std::pair(&after, &BeforeAfter::after)}) {
    for (const auto& [key, amount] : *parts) {
      const auto& [kind, name, scope] = key;
      by_name[{kind, name}][scope].*side = amount;
    }
  }
  std::vector<Cause> causes;
  auto remainder_ns = static_cast<double>(delta_ns);
  const auto add = [&](std::string kind, const std::string& name, std::string scope,
                       const BeforeAfter& amounts) {
    const int64_t ns = RoundedNs(amounts.delta_ns());
    if (ns != 0)
      causes.push_back(
          {std::move(kind), name, std::move(scope), amounts.before, amounts.after, ns});
    remainder_ns -= static_cast<double>(ns);
  };
  for (auto& [key, scopes] : by_name) {
    const BeforeAfter all_scopes = Sum(scopes);
    if (key.first != PartKind::kOperation) {
      add(key.first == PartKind::kIdle ? "idle" : "overlap", key.second, MainScope(scopes),
          all_scopes);
      continue;
    }
    MergeMovedKernel(scopes);
    for (const auto& [scope, amounts] : scopes)
      add(KindOfChange(amounts, all_scopes), key.second, scope, amounts);
  }
  absl::c_stable_sort(causes, [](const Cause& a, const Cause& b) {
    return std::abs(a.delta_ns) > std::abs(b.delta_ns);
  });
  // The largest cause absorbs the rounding error, so that the causes add up exactly.
  if (!causes.empty()) causes[0].delta_ns += RoundedNs(remainder_ns);
  return causes;
}

}  // namespace gpuscope::diff
