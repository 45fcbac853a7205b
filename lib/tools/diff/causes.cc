#include "tools/diff/causes.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"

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
using ByScope = std::vector<std::pair<absl::string_view, BeforeAfter>>;  // in order of scope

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
  const auto is_move = [](const auto& row) { return !row.second.on_both_sides(); };
  BeforeAfter moved;
  ByScope::value_type* largest = nullptr;
  for (auto& row : scopes) {
    if (!is_move(row)) continue;
    moved.Add(row.second);
    if (largest == nullptr || row.second.after.ns > largest->second.after.ns) largest = &row;
  }
  if (largest == nullptr || !moved.on_both_sides()) return;
  largest->second = moved;
  scopes.erase(std::remove_if(scopes.begin(), scopes.end(), is_move), scopes.end());
}

// The scope that accounts for most of the change, if one does.
absl::string_view MainScope(const ByScope& scopes) {
  const double delta_ns = Sum(scopes).delta_ns();
  const auto contribution = [&](const auto& row) {
    return std::copysign(1.0, delta_ns) * row.second.delta_ns();
  };
  const auto largest = absl::c_max_element(
      scopes, [&](const auto& a, const auto& b) { return contribution(a) < contribution(b); });
  return 2 * contribution(*largest) > std::abs(delta_ns) ? largest->first : "";
}

// Takes the parts with the kind and name of `first` off the front of both lists, and joins them.
ByScope TakeScopes(const NamedPart& first, absl::Span<const NamedPart>& before,
                   absl::Span<const NamedPart>& after) {
  const auto has_more = [&](absl::Span<const NamedPart> parts) {
    return !parts.empty() && parts[0].kind == first.kind && parts[0].name == first.name;
  };
  ByScope scopes;
  for (;;) {
    const bool has_before = has_more(before), has_after = has_more(after);
    if (!has_before && !has_after) return scopes;
    const int order = !has_after ? -1 : !has_before ? 1 : before[0].scope.compare(after[0].scope);
    scopes.emplace_back((order <= 0 ? before : after)[0].scope, BeforeAfter());
    if (order <= 0) {
      scopes.back().second.before = before[0].amount;
      before.remove_prefix(1);
    }
    if (order >= 0) {
      scopes.back().second.after = after[0].amount;
      after.remove_prefix(1);
    }
  }
}

}  // namespace

int64_t RoundedNs(double ns) {
  constexpr auto kLimitNs = static_cast<double>(format::kMaxTimeNs) / 2;
  return std::llround(std::clamp(ns, -kLimitNs, kLimitNs));
}

std::vector<Cause> FindCauses(const NamedParts& before, const NamedParts& after, int64_t delta_ns) {
  std::vector<Cause> causes;
  auto remainder_ns = static_cast<double>(delta_ns);
  const auto add = [&](std::string kind, absl::string_view name, absl::string_view scope,
                       const BeforeAfter& amounts) {
    const int64_t ns = RoundedNs(amounts.delta_ns());
    if (ns != 0)
      causes.push_back({std::move(kind), std::string(name), std::string(scope), amounts.before,
                        amounts.after, ns});
    remainder_ns -= static_cast<double>(ns);
  };
  for (absl::Span<const NamedPart> rest_before = before, rest_after = after;
       !rest_before.empty() || !rest_after.empty();) {
    const bool is_before =
        rest_after.empty() || (!rest_before.empty() && rest_before[0].key() < rest_after[0].key());
    const NamedPart& first = (is_before ? rest_before : rest_after)[0];
    ByScope scopes = TakeScopes(first, rest_before, rest_after);
    const BeforeAfter all_scopes = Sum(scopes);
    if (first.kind != PartKind::kOperation) {
      add(first.kind == PartKind::kIdle ? "idle" : "overlap", first.name, MainScope(scopes),
          all_scopes);
      continue;
    }
    MergeMovedKernel(scopes);
    for (const auto& [scope, amounts] : scopes)
      add(KindOfChange(amounts, all_scopes), first.name, scope, amounts);
  }
  absl::c_stable_sort(causes, [](const Cause& a, const Cause& b) {
    return std::abs(a.delta_ns) > std::abs(b.delta_ns);
  });
  // The largest cause absorbs the rounding error, so that the causes add up exactly.
  if (!causes.empty()) causes[0].delta_ns += RoundedNs(remainder_ns);
  return causes;
}

std::vector<Cause> FindCausesBesideMix(const NamedParts& before, const NamedParts& after,
                                       int64_t delta_ns) {
  double actual_ns = 0;
  for (const NamedPart& part : after) actual_ns += part.amount.ns;
  for (const NamedPart& part : before) actual_ns -= part.amount.ns;
  const int64_t mix_ns = delta_ns - RoundedNs(actual_ns);
  std::vector<Cause> causes = FindCauses(before, after, delta_ns - mix_ns);
  const auto smaller = absl::c_find_if(
      causes, [&](const Cause& cause) { return std::abs(cause.delta_ns) < std::abs(mix_ns); });
  if (mix_ns != 0)
    causes.insert(smaller, {"mix", "", "", {}, {static_cast<double>(mix_ns), 0}, mix_ns});
  return causes;
}

}  // namespace gpuscope::diff
