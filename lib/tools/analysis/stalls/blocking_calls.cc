// Findings about calls that block: one for each call site in each scope.
#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/stalls/stalls.h"

namespace gpuscope::analysis {
namespace {

using cuda_api::CallRole;
using model::kNoRow;

// The calls from one site, and the idle time charged to them.
struct CallGroup {
  void Add(const CallGroup& more) {
    count += more.count;
    base::Accumulate(blocked_ns, more.blocked_ns);
    base::Accumulate(after_call_ns, more.after_call_ns);
    during_call_ns.insert(during_call_ns.end(), more.during_call_ns.begin(),
                          more.during_call_ns.end());
    first_step = std::min(first_step, more.first_step);
    if (more.first_step != kNoRow) last_step = std::max(last_step, more.last_step);
    if (more.worst_ns <= worst_ns) return;
    worst_ns = more.worst_ns;
    worst_call = more.worst_call;
  }

  uint64_t count = 0;
  int64_t blocked_ns = 0;
  int64_t after_call_ns = 0;
  std::vector<int64_t> during_call_ns;  // one for each call, so that one-offs can be dropped
  int64_t worst_ns = -1;
  uint32_t worst_call = kNoRow;  // charged the most idle time; in a tie, the first added
  uint32_t first_step = kNoRow;
  uint32_t last_step = 0;
  uint32_t stack = 0;
};

using CallsBySite =
    std::map<std::string, CallGroup>;  // by blamed line, which is "" for calls with no stack
using CallGroups =
    std::map<std::pair<uint32_t, uint32_t>, CallsBySite>;  // by path and the call's name

// The innermost scope of a call. If that is a framework's operator, gives the outermost of the
// nested operators, which is the one that the user's code called.
uint32_t CallerScope(const model::Trace& trace, uint32_t call) {
  const auto is_operator = [&](uint32_t row) {
    return row != kNoRow &&
           trace.records.sites[trace.records.scopes[row].site].role == pb::SITE_OPERATOR;
  };
  uint32_t scope = trace.call_scope[call];
  while (is_operator(scope) && is_operator(trace.scope_parent[scope]))
    scope = trace.scope_parent[scope];
  return scope;
}

CallGroups GroupCalls(const AnalysisContext& context, const IdleAttribution& attribution) {
  const model::Trace& trace = context.trace;
  absl::flat_hash_map<uint32_t, std::string> site_names;  // by stack
  CallGroups groups;
  for (uint32_t row = 0; row < trace.records.calls.size(); ++row) {
    const format::Call& call = trace.records.calls[row];
    const bool can_stall =
        context.idle.call_blocks[row] || context.call_role[row] == CallRole::kPoolMemory;
    if (!can_stall || !context.steps.IsSteady(call.start_ns)) continue;
    const auto [site, is_new] = site_names.try_emplace(trace.call_stack[row]);
    if (is_new) {
      const std::vector<model::SourceLine> lines = model::BlamedLines(trace.records, site->first);
      if (!lines.empty()) site->second = model::PlaceName(lines[0]);
    }
    const auto found = attribution.by_call.find(row);
    const AttributedIdle charged =
        found == attribution.by_call.end() ? AttributedIdle{} : found->second;
    CallGroup one{1,
                  call.duration_ns,
                  charged.after_call_ns,
                  {},
                  charged.after_call_ns + charged.during_call_ns,
                  row};
    one.first_step = one.last_step = context.steps.call_step[row];
    if (charged.during_call_ns > 0) one.during_call_ns.push_back(charged.during_call_ns);
    CallGroup& group =
        groups[{trace.PathOfScope(CallerScope(trace, row)), call.name}][site->second];
    group.Add(one);
    if (group.worst_call == row) group.stack = trace.call_stack[row];
  }
  return groups;
}

// Stacks are rate-limited, so calls without one most likely come from the site with the most calls,
// and are added to it. In a tie, the site whose name sorts first gets them.
void MergeCallsWithoutStack(CallsBySite& sites) {
  const auto without_stack = sites.find("");
  if (without_stack == sites.end() || sites.size() == 1) return;
  std::max_element(std::next(without_stack), sites.end(), [](const auto& a, const auto& b) {
    return a.second.count < b.second.count;
  })->second.Add(without_stack->second);
  sites.erase(without_stack);
}

uint64_t CountSteadyFrees(const AnalysisContext& context) {
  uint64_t frees = 0;
  for (size_t row = 0; row < context.call_role.size(); ++row) {
    const bool is_free = context.call_role[row] == CallRole::kFree;
    if (is_free && context.steps.IsSteady(context.trace.records.calls[row].start_ns)) ++frees;
  }
  return frees;
}

// Whether the calls only fill a cache, which is warm-up: at most seven allocations, all in one step
// or outside steps, that are kept. They count as kept if they are over twice as many as all the
// frees in steady time.
bool FillsCache(const AnalysisContext& context, const CallGroup& group, uint64_t steady_frees) {
  constexpr uint64_t kMinRecurringAllocations = 8;
  return context.call_role[group.worst_call] == CallRole::kAllocate &&
         group.count < kMinRecurringAllocations && group.first_step >= group.last_step &&
         group.count > 2 * steady_frees;
}

// The copy that a call made, or null. For a sync that directly follows an asynchronous copy, that
// copy.
const format::Shape* CopyOf(const AnalysisContext& context, uint32_t call) {
  const model::Trace& trace = context.trace;
  if (context.call_role[call] == CallRole::kSync && call > 0 &&
      trace.records.calls[call - 1].thread == trace.records.calls[call].thread &&
      context.call_role[call - 1] == CallRole::kAsyncCopy) {
    --call;
  }
  const uint32_t row = context.idle.call_copy[call];
  return row == kNoRow ? nullptr : &trace.ShapeOf(trace.records.operations[row]);
}

bool IsUpload(const format::Shape& copy) {
  return copy.direction == pb::COPY_HTOD || copy.direction == pb::COPY_HTOA;
}
bool IsDownload(const format::Shape& copy) {
  return copy.direction == pb::COPY_DTOH || copy.direction == pb::COPY_ATOH;
}

FindingKind KindOfStall(const evidence::BlockingCall& blocking) {
  if (blocking.role == CallRole::kCopy || blocking.role == CallRole::kAsyncCopy) {
    const bool is_pageable = blocking.copy && blocking.copy->is_pageable;
    return is_pageable ? FindingKind::kPageableCopy : FindingKind::kSyncStall;
  }
  return blocking.role == CallRole::kSync ? FindingKind::kSyncStall : FindingKind::kAllocInLoop;
}

Finding MakeFinding(const AnalysisContext& context, const CallGroup& group, int64_t gain_ns) {
  const format::Records& records = context.trace.records;
  evidence::BlockingCall blocking;
  blocking.call = std::string(records.strings[records.calls[group.worst_call].name]);
  blocking.role = context.call_role[group.worst_call];
  blocking.blocked_ns = group.blocked_ns;
  blocking.idle_after_ns = group.after_call_ns;
  const format::Shape* copy = CopyOf(context, group.worst_call);
  if (copy != nullptr && (IsUpload(*copy) || IsDownload(*copy))) {
    blocking.copy = {copy->bytes, IsUpload(*copy), IsPageableCopy(*copy)};
  }
  Finding finding(KindOfStall(blocking), blocking);
  finding.count = group.count;
  finding.gain_ns = gain_ns;
  finding.stack =
      StackOrScopeLine(context.trace, group.stack, context.trace.call_scope[group.worst_call]);
  return finding;
}

}  // namespace

std::vector<Finding> FindBlockingCallStalls(const AnalysisContext& context,
                                            const IdleAttribution& attribution,
                                            int64_t ceiling_ns) {
  std::vector<Finding> findings;
  const uint64_t steady_frees = CountSteadyFrees(context);
  for (auto& [key, sites] : GroupCalls(context, attribution)) {
    MergeCallsWithoutStack(sites);
    for (const auto& [site, group] : sites) {
      const int64_t gain_ns =
          std::min(group.after_call_ns + RecurringNs(group.during_call_ns), ceiling_ns);
      if (!context.IsWorthReporting(gain_ns) || FillsCache(context, group, steady_frees)) continue;
      findings.push_back(MakeFinding(context, group, gain_ns));
      findings.back().scope = model::PathName(context.trace.records, key.first);
      // The gain is above zero, so the worst call was charged some idle time and has an entry.
      findings.back().worst = OccurrenceOfCall(context.trace, group.worst_call,
                                               attribution.by_call.at(group.worst_call).time);
    }
  }
  return findings;
}

}  // namespace gpuscope::analysis
