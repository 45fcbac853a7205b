#include "tools/diff/suite.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace gpuscope::diff {
namespace {

// The share of a model's slowdown from which a cause counts for that model. A change in which
// kernels run, or how often, has the lower threshold, because noise cannot produce it.
constexpr double kMinTimingShare = 0.15;
constexpr double kMinStructuralShare = 0.01;
// A cause starts a new group only if its mean share over its models is at least this.
constexpr double kMinMeanShare = 0.1;

using Signature = std::pair<std::string, std::string>;  // kind and name
using Shares = std::map<size_t, double>;                // by model

// A kernel's name without its template arguments and parameters, since different models instantiate
// the same template differently.
std::string KernelFamilyName(const Cause& cause) {
  const std::string name = absl::StrReplaceAll(cause.name, {{"(anonymous namespace)::", ""}});
  absl::string_view family = absl::StripPrefix(name, "void ");
  const bool is_copy = absl::StartsWith(family, "Memcpy ") || absl::StartsWith(family, "Memset ");
  return std::string(is_copy ? family : family.substr(0, family.find_first_of("<(")));
}

std::map<Signature, Shares> SharesOfCauses(const std::vector<Model>& models) {
  std::map<Signature, Shares> shares;
  for (size_t i = 0; i < models.size(); ++i) {
    const Comparison& comparison = models[i].comparison;
    if (comparison.verdict != Verdict::kSlower || comparison.delta_ns() <= 0) continue;
    std::map<Signature, double> own;
    for (const Cause& cause : comparison.causes) {
      own[{cause.kind, KernelFamilyName(cause)}] +=
          static_cast<double>(cause.delta_ns) / static_cast<double>(comparison.delta_ns());
    }
    for (const auto& [signature, share] : own) {
      // A kernel that vanished saves time, so its share is negative. It still counts, because it
      // shows what changed, such as a lost fusion.
      const std::string& kind = signature.first;
      const bool is_structural =
          kind == "kernel_appeared" || kind == "kernel_vanished" || kind == "kernel_count";
      if ((kind == "kernel_vanished" ? -share : share) >=
          (is_structural ? kMinStructuralShare : kMinTimingShare)) {
        shares[signature][i] = std::min(share, 1.0);
      }
    }
  }
  return shares;
}

double TotalShare(const Shares& shares) {
  double sum = 0;
  for (const auto& [model, share] : shares) sum += share;
  return sum;
}

size_t CountShared(const Shares& a, const Shares& b) {
  return absl::c_count_if(a, [&](const auto& row) { return b.count(row.first) > 0; });
}

}  // namespace

absl::string_view Model::Status() const {
  if (speed() < 0.9 && comparison.FailsGate(0)) return speed() < 0.75 ? "critical" : "regressed";
  if (comparison.verdict == Verdict::kFaster) return "improved";
  return comparison.verdict == Verdict::kInconclusive ? "inconclusive" : "ok";
}

void GroupModels(Suite& suite) {
  absl::c_stable_sort(suite.models,
                      [](const Model& a, const Model& b) { return a.speed() < b.speed(); });
  std::vector<std::pair<Signature, Shares>> pending;
  for (auto& row : SharesOfCauses(suite.models)) {
    if (row.second.size() > 1) pending.emplace_back(std::move(row));
  }
  absl::c_stable_sort(pending, [](const auto& a, const auto& b) {
    return TotalShare(a.second) > TotalShare(b.second);
  });
  std::vector<Shares> members;  // by group
  for (const auto& [signature, shares] : pending) {
    // A cause joins the first group that holds at least 90% of the cause's models. It is listed
    // there only if it has at least half as many models as the group.
    const auto group = absl::c_find_if(members, [&, &own = shares](const Shares& others) {
      return 10 * CountShared(own, others) >= 9 * own.size();
    });
    const auto position = static_cast<size_t>(group - members.begin());
    if (group == members.end()) {
      if (TotalShare(shares) < kMinMeanShare * static_cast<double>(shares.size())) continue;
      members.push_back(shares);
      suite.groups.emplace_back();
    } else if (2 * shares.size() < group->size()) {
      continue;
    }
    suite.groups[position].causes.push_back({signature.first, signature.second});
  }
  for (size_t i = 0; i < members.size(); ++i) {
    for (const auto& [model, share] : members[i])
      suite.groups[i].models.push_back(suite.models[model].name);
  }
}

}  // namespace gpuscope::diff
