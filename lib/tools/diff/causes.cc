#include "tools/diff/causes.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuscope::diff {
namespace {

struct Sides {
  void Add(const Sides& more) {
    before = {before.ns + more.before.ns, before.count + more.before.count};
    after = {after.ns + more.after.ns, after.count + more.after.count};
  }
  double delta_ns() const { return after.ns - before.ns; }
  bool on_both() const { return before.count > 0 && after.count > 0; }

  Amount before;
  Amount after;
};
using ByScope = std::map<std::string, Sides>;

// `everywhere` is the same kernel under all scopes.
std::string KindOfChange(const Sides& here, const Sides& everywhere) {
  if (everywhere.before.count == 0) return "kernel_appeared";
  if (everywhere.after.count == 0) return "kernel_vanished";
  if (!here.on_both()) return "kernel_count";
  const double by_count_ns =
      (here.after.count - here.before.count) * here.before.ns / here.before.count;
  if (std::abs(by_count_ns) > std::abs(here.delta_ns() - by_count_ns)) return "kernel_count";
  return here.delta_ns() > 0 ? "kernel_slower" : "kernel_faster";
}

Sides Sum(const ByScope& scopes) {
  Sides sum;
  for (const auto& [scope, sides] : scopes) sum.Add(sides);
  return sum;
}

// A kernel that left some scopes and came to others has only moved: one row, at its new place.
void JoinMoves(ByScope& scopes) {
  ByScope moves;
  for (const auto& row : scopes) {
    if (!row.second.on_both()) moves.insert(row);
  }
  const Sides moved = Sum(moves);
  if (!moved.on_both()) return;
  for (const auto& [scope, sides] : moves) scopes.erase(scope);
  scopes[absl::c_max_element(moves, [](const auto& a, const auto& b) {
           return a.second.after.ns < b.second.after.ns;
         })->first] = moved;
}

// The scope that accounts for most of the change, if one does.
std::string MainScope(const ByScope& scopes) {
  const double delta_ns = Sum(scopes).delta_ns();
  const auto along = [&](const auto& row) {
    return std::copysign(1.0, delta_ns) * row.second.delta_ns();
  };
  const auto largest = absl::c_max_element(
      scopes, [&](const auto& a, const auto& b) { return along(a) < along(b); });
  return 2 * along(*largest) > std::abs(delta_ns) ? largest->first : "";
}

}  // namespace

int64_t RoundedNs(double ns) {
  constexpr auto kLimitNs = static_cast<double>(format::kMaxTimeNs) / 2;
  return std::llround(std::clamp(ns, -kLimitNs, kLimitNs));
}

std::vector<Cause> FindCauses(const Parts& before, const Parts& after, int64_t delta_ns) {
  std::map<std::pair<PartKind, std::string>, ByScope> by_name;
  for (const auto& [parts, side] :
       {std::pair(&before, &Sides::before), std::pair(&after, &Sides::after)}) {
    for (const auto& [key, amount] : *parts) {
      const auto& [kind, name, scope] = key;
      by_name[{kind, name}][scope].*side = amount;
    }
  }
  std::vector<Cause> causes;
  auto rest_ns = static_cast<double>(delta_ns);
  const auto add = [&](std::string kind, const std::string& name, std::string scope,
                       const Sides& sides) {
    const int64_t ns = RoundedNs(sides.delta_ns());
    if (ns != 0)
      causes.push_back({std::move(kind), name, std::move(scope), sides.before, sides.after, ns});
    rest_ns -= static_cast<double>(ns);
  };
  for (auto& [key, scopes] : by_name) {
    const Sides everywhere = Sum(scopes);
    if (key.first != PartKind::kOperation) {
      add(key.first == PartKind::kIdle ? "idle" : "overlap", key.second, MainScope(scopes),
          everywhere);
      continue;
    }
    JoinMoves(scopes);
    for (const auto& [scope, sides] : scopes)
      add(KindOfChange(sides, everywhere), key.second, scope, sides);
  }
  absl::c_stable_sort(causes, [](const Cause& a, const Cause& b) {
    return std::abs(a.delta_ns) > std::abs(b.delta_ns);
  });
  // What rounding left over.
  if (!causes.empty()) causes[0].delta_ns += RoundedNs(rest_ns);
  return causes;
}

}  // namespace gpuscope::diff
