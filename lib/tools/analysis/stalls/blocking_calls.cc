// Findings about calls that hold the host: sync_stall, pageable_copy and alloc_in_loop.
//
// Removing one wait often only moves the stall to the next. So each site that the critical path
// runs through is removed together with those that would then block, and the ones that add nothing
// are put back.
#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/prediction/edits.h"
#include "tools/analysis/stalls/host_copies.h"
#include "tools/analysis/stalls/places.h"
#include "tools/analysis/stalls/wait_sites.h"

namespace gpuscope::analysis {
namespace {

using cuda_api::CallRole;
using model::kNoRow;

using SiteSet = std::vector<size_t>;  // positions in the list of sites, sorted

FindingKind KindOfStall(const evidence::BlockingCall& blocking) {
  const CallRole role = blocking.info.role;
  if (role == CallRole::kCopy || role == CallRole::kAsyncCopy) {
    const bool is_pageable =
        blocking.copies && 2 * blocking.copies->pageable_count > blocking.copies->count;
    return is_pageable ? FindingKind::kPageableCopy : FindingKind::kSyncStall;
  }
  return role == CallRole::kSync || role == CallRole::kOther ? FindingKind::kSyncStall
                                                             : FindingKind::kAllocInLoop;
}

class BlockingCallFinder {
 public:
  explicit BlockingCallFinder(StallSearch& search)
      : search_(search),
        pricer_(search.pricer),
        graph_(search.graph),
        sites_(ListWaitSites(search)),
        is_taken_(sites_.size()),
        edits_(sites_.size()) {}

  void Find() {
    constexpr size_t kMaxSeeds = 8;
    const SiteSet seeds = Blockers(pricer_.recorded, pricer_.critical, {});
    for (const size_t seed : absl::MakeConstSpan(seeds).subspan(0, kMaxSeeds)) {
      if (!is_taken_[seed]) Propose(Grow(seed));
    }
  }

 private:
  // The sites that could be worth removing in a replay, in order of what they may cost.
  SiteSet Blockers(const replay::Schedule& schedule, const std::vector<bool>& critical,
                   const SiteSet& except) const {
    std::vector<std::pair<double, size_t>> costs;
    for (size_t site = 0; site < sites_.size(); ++site) {
      if (is_taken_[site] || absl::c_binary_search(except, site)) continue;
      double ns = 0;
      for (const uint32_t position : sites_[site].removable) {
        const replay::Call& call = graph_.calls[position];
        const uint32_t last = call.wait == replay::kNoTask ? call.task : call.wait;
        const bool copy_is_critical = call.operations > 0 && critical[call.first_operation];
        if (!critical[last] && !copy_is_critical) continue;
        ns += graph_.tasks[last].weight * (schedule[last].end_ns - schedule[call.task].start_ns);
        const uint32_t around = OutermostOperator(pricer_.trace, call.scope);
        if (around != kNoRow && !sites_[site].allocates) {
          ns += graph_.tasks[last].weight *
                static_cast<double>(
                    std::clamp(pricer_.trace.records.scopes[around].duration_ns - call.duration_ns,
                               int64_t{0}, kMaxDispatchNs));
        }
      }
      if (pricer_.ShareOf(ns) >= kMinGainShare / 2) costs.emplace_back(-ns, site);
    }
    absl::c_sort(costs);
    SiteSet sites;
    for (const auto& [negated_ns, site] : costs) sites.push_back(site);
    return sites;
  }

  replay::Edit EditOf(const SiteSet& set) {
    replay::Edit edit;
    for (const size_t index : set) {
      const WaitSite& site = sites_[index];
      if (edits_[index].empty()) {
        edits_[index] = site.allocates ? RemoveCalls(graph_, site.removable)
                                       : RemoveWaits(pricer_, site.removable);
        KeepOrderOfDevices(pricer_, site.removable, edits_[index]);
      }
      edit.Add(edits_[index]);
    }
    return edit;
  }

  double ShareOf(const SiteSet& set) {
    const auto [known, is_new] = shares_.try_emplace(set, 0);
    if (is_new && !set.empty()) known->second = pricer_.ShareGainedBy(EditOf(set));
    return known->second;
  }

  // No set of sites gains more than all of them do.
  double ShareOfAll() {
    SiteSet all(sites_.size());
    std::iota(all.begin(), all.end(), 0);
    return ShareOf(all);
  }

  SiteSet Grow(size_t seed) {
    // A set grows past the first size only for as long as it gains nothing.
    constexpr size_t kUsualSites = 6, kMaxSites = 48;
    SiteSet set = {seed};
    for (;;) {
      const replay::Schedule schedule = pricer_.Run(EditOf(set));
      const double share = shares_[set] = pricer_.GainOf(schedule).recurring_share;
      if (set.size() >= (share < kMinGainShare ? kMaxSites : kUsualSites)) break;
      const SiteSet next = Blockers(schedule, replay::CriticalPath(graph_, schedule), set);
      if (next.empty() || ShareOfAll() < share + kMinGainShare) break;
      set.insert(absl::c_upper_bound(set, next[0]), next[0]);
    }
    if (ShareOf(set) < ShareOf({seed}) + kMinGainShare) return {seed};
    if (set.size() > kUsualSites) return set;
    // A site stays if it gains clearly more with the others than it does alone.
    for (const size_t site : SiteSet(set)) {
      if (site == seed) continue;
      SiteSet rest = set;
      rest.erase(absl::c_find(rest, site));
      const double added = ShareOf(set) - ShareOf(rest);
      if (added < kMinGainShare || added - ShareOf({site}) < std::max(kMinGainShare, added / 4))
        set = std::move(rest);
    }
    return set;
  }

  // The calls of a finding, by name and line. The first blocked longest, and is the one to blame.
  std::vector<std::vector<uint32_t>> CallsByPlace(const SiteSet& set) const {
    absl::btree_map<std::pair<size_t, uint32_t>, std::pair<double, std::vector<uint32_t>>> by_name;
    for (const size_t site : set) {
      for (const uint32_t position : sites_[site].calls) {
        auto& [ns, calls] = by_name[{site, graph_.calls[position].name}];
        const replay::Call& call = graph_.calls[position];
        // A benchmark may begin by waiting for earlier work, which is no part of the loop.
        const uint32_t cause =
            call.wait == replay::kNoTask ? call.task : pricer_.recorded[call.wait].cause;
        if (cause != replay::kNoTask && graph_.tasks[cause].steady)
          ns += static_cast<double>(call.duration_ns);
        calls.push_back(position);
      }
    }
    std::vector<std::pair<double, std::vector<uint32_t>>> sorted;
    for (auto& [key, entry] : by_name) sorted.push_back(std::move(entry));
    absl::c_stable_sort(sorted, [](const auto& a, const auto& b) { return a.first > b.first; });
    std::vector<std::vector<uint32_t>> places;
    places.reserve(sorted.size());
    for (auto& [ns, calls] : sorted) places.push_back(std::move(calls));
    return places;
  }

  PlaceTally PlacesOf(const std::vector<uint32_t>& calls) const {
    PlaceTally places(pricer_);
    for (const uint32_t call : calls)
      places.AddCall(call, static_cast<double>(graph_.calls[call].duration_ns));
    return places;
  }

  std::string NameOf(const std::vector<uint32_t>& calls) const {
    return std::string(pricer_.trace.records.strings[graph_.calls[calls[0]].name]);
  }

  evidence::BlockingCall Describe(const std::vector<std::vector<uint32_t>>& by_place) const {
    const std::vector<uint32_t>& calls = by_place[0];
    evidence::BlockingCall blocking;
    blocking.call = NameOf(calls);
    blocking.info = graph_.calls[calls[0]].info;
    std::vector<uint32_t> copying;
    WeightedTally times, oversleep;
    absl::btree_map<uint32_t, double> next_paths;
    for (const uint32_t position : calls) {
      const replay::Call& call = graph_.calls[position];
      const replay::Task& task = graph_.tasks[call.task];
      times.Add(task, call.duration_ns);
      if (call.wait_kind == replay::WaitKind::kPolls)
        oversleep.Add(task, graph_.tasks[call.wait].duration_ns);
      const bool follows_call =
          position > 0 && graph_.tasks[graph_.calls[position - 1].task].lane == task.lane;
      copying.push_back(call.info.role == CallRole::kSync && follows_call ? position - 1
                                                                          : position);
      if (const uint32_t next = HostCodeAfter(graph_, position); next != replay::kNoTask)
        next_paths[pricer_.trace.PathOfScope(graph_.tasks[next].scope)] +=
            static_cast<double>(graph_.tasks[next].duration_ns);
    }
    blocking.copies = DescribeCopies(pricer_, copying);
    blocking.call_ns = times.mean_ns();
    blocking.oversleep_ns = oversleep.mean_ns();
    blocking.next_scope = model::PathName(pricer_.trace.records, base::KeyOfLargest(next_paths));
    std::vector<uint32_t> named = calls;
    for (const std::vector<uint32_t>& other : absl::MakeConstSpan(by_place).subspan(1)) {
      // The calls of one operator go together anyway.
      const uint32_t around = OutermostOperator(pricer_.trace, graph_.calls[other[0]].scope);
      const auto is_of_same_operator = [&](uint32_t call) {
        return OutermostOperator(pricer_.trace, graph_.calls[call].scope) == around;
      };
      if (around != kNoRow && absl::c_any_of(named, is_of_same_operator)) continue;
      named.insert(named.end(), other.begin(), other.end());
      const std::vector<model::SourceLine> lines = PlacesOf(other).Lines();
      blocking.others.push_back({NameOf(other), model::FirstPlaceName(lines)});
    }
    return blocking;
  }

  // A sample holds only some of a site's calls.
  uint64_t Count(const std::vector<uint32_t>& calls) const {
    if (!graph_.is_sample) return calls.size();
    const model::Trace& trace = pricer_.trace;
    const auto key_of = [&](uint32_t row) {
      return std::tuple(trace.records.calls[row].name, trace.PathOfScope(trace.call_scope[row]),
                        trace.call_stack[row]);
    };
    absl::flat_hash_set<std::tuple<uint32_t, uint32_t, uint32_t>> keys;
    WeightedTally estimate;
    for (const uint32_t call : calls) {
      estimate.Add(graph_.tasks[graph_.calls[call].task], 0);
      if (graph_.calls[call].wait_kind != replay::WaitKind::kPolls)
        keys.insert(key_of(graph_.calls[call].row));
    }
    if (keys.empty()) return estimate.count();
    uint64_t count = 0;
    for (uint32_t row = 0; row < trace.records.calls.size(); ++row) {
      const format::Call& call = trace.records.calls[row];
      count += call.name == graph_.calls[calls[0]].name &&
                       pricer_.context.steps.IsSteady(call.start_ns) && keys.contains(key_of(row))
                   ? 1
                   : 0;
    }
    return count;
  }

  // A large pageable copy keeps the GPU from computing even if the host does not wait for it.
  bool AddOverlap(const SiteSet& set, replay::Edit& edit) {
    replay::Edit with_overlap = edit;
    double copying_ns = 0;
    for (const size_t site : set) {
      for (const uint32_t position : sites_[site].removable) {
        const replay::Call& call = graph_.calls[position];
        const format::Shape* const copy = HostCopyOf(pricer_, call);
        if (copy == nullptr || !model::IsPageableCopy(*copy)) continue;
        with_overlap.moved.push_back(call.first_operation);
        const replay::Task& task = graph_.tasks[call.first_operation];
        copying_ns += task.weight * static_cast<double>(task.duration_ns);
      }
    }
    if (pricer_.ShareOf(copying_ns) < std::max(kMinGainShare, ShareOf(set))) return false;
    if (pricer_.ShareGainedBy(with_overlap) < 2 * ShareOf(set)) return false;
    edit = std::move(with_overlap);
    return true;
  }

  void Propose(const SiteSet& set) {
    replay::Edit edit = EditOf(set);
    const bool needs_overlap = AddOverlap(set, edit);
    if (!needs_overlap && ShareOf(set) < kMinGainShare) return;
    const std::vector<std::vector<uint32_t>> by_place = CallsByPlace(set);
    evidence::BlockingCall blocking = Describe(by_place);
    blocking.needs_overlap = needs_overlap;
    Finding* const finding = search_.Propose(KindOfStall(blocking), blocking, std::move(edit));
    if (finding == nullptr) return;
    for (const size_t site : set) is_taken_[site] = true;
    finding->count = Count(by_place[0]);
    // A sample ends soon after a rare call, so it cannot show how much of a long wait would be
    // hidden.
    const auto steps = static_cast<double>(pricer_.context.steps.all.size());
    const double held_ns =
        static_cast<double>(finding->count) * static_cast<double>(blocking.call_ns);
    if (graph_.is_sample && finding->gain && static_cast<double>(finding->count) < steps / 50)
      finding->gain->Include({held_ns / steps, held_ns});
    PlacesOf(by_place[0]).Locate(*finding);
  }

  StallSearch& search_;
  const Pricer& pricer_;
  const replay::Graph& graph_;
  const std::vector<WaitSite> sites_;
  std::vector<bool> is_taken_;        // by site: a finding has it
  std::vector<replay::Edit> edits_;   // by site; made on demand
  std::map<SiteSet, double> shares_;  // of steady time, gained by removing the sites
};

}  // namespace

void FindBlockingCalls(StallSearch& search) { BlockingCallFinder(search).Find(); }

}  // namespace gpuscope::analysis
