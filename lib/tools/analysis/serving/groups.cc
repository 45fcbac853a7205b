#include "tools/analysis/serving/groups.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "core/base/suggestion.h"
#include "core/base/tally.h"
#include "core/model/attribution.h"
#include "core/model/name_kinds.h"
#include "core/model/scope_work.h"
#include "tools/analysis/serving/captured_arguments.h"
#include "tools/analysis/serving/step_arguments.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

StepTimes TimesOfSteps(std::vector<int64_t> times_ns) {
  return {times_ns.size(), base::Percentile(times_ns, 50), base::Percentile(times_ns, 99)};
}

int64_t Rounded(long double ns, int64_t max_ns) {
  return ns >= static_cast<long double>(max_ns) ? max_ns : std::llround(std::max(ns, 0.0L));
}

}  // namespace

void GroupingBuilder::Times::Add(int64_t ns, size_t sharers) {
  const auto amount = static_cast<long double>(ns);
  (sharers == 1 ? own_ns : shared_ns) += amount;
  if (sharers > 1) share_ns += amount / static_cast<long double>(sharers);
}

// The argument values of a set of open ranges. Work is added to one running sum, and a value that
// leaves is charged what the sum gained since it entered. Charging work therefore takes constant
// time, however many ranges are open.
class GroupingBuilder::OpenValues {
 public:
  size_t size() const { return members_.size(); }
  void Charge(int64_t ns) { sum_.Add(ns, size()); }

  void Enter(uint32_t value) {
    ++members_.try_emplace(value, Member{0, sum_}).first->second.ranges;
  }

  void Leave(uint32_t value, Times& times) {
    Member& member = members_.at(value);
    if (--member.ranges > 0) return;
    times.own_ns += sum_.own_ns - member.sum_at_entry.own_ns;
    times.shared_ns += sum_.shared_ns - member.sum_at_entry.shared_ns;
    times.share_ns += sum_.share_ns - member.sum_at_entry.share_ns;
    members_.erase(value);
  }

 private:
  struct Member {
    size_t ranges;
    Times sum_at_entry;
  };

  Times sum_;
  absl::flat_hash_map<uint32_t, Member> members_;
};

class GroupingBuilder::TraceAdder {
 public:
  TraceAdder(GroupingBuilder& groups, const model::Trace& trace)
      : groups_(groups),
        trace_(trace),
        records_(trace.records),
        captured_(trace, groups.argument_),
        call_ns_(records_.calls.size()),
        captured_ns_(records_.captured_arguments.size()) {}

  void AddAll() {
    ReadScopes();
    for (size_t row = 0; row < records_.operations.size(); ++row) {
      if (const uint32_t call = DecidingCall(row); call != kNoRow) {
        base::Accumulate(call_ns_[call], records_.operations[row].duration_ns);
      }
    }
    ChargeScopes();
    ChargeRanges();
    ChargeCapturedScopes();
  }

 private:
  // Events at the same time are handled in this order, so a launch at a range's start counts and
  // one at its end does not.
  enum class EventKind { kOpen, kClose, kLaunch };
  using Event = std::tuple<int64_t, EventKind, uint32_t>;  // with a row of scopes, or of calls

  // The launch call, unless a scope that was captured with the operation has the argument.
  uint32_t DecidingCall(size_t operation) const {
    const uint32_t captured = captured_.Find(operation);
    return captured != 0 && captured_.IsInsideReplay(captured, operation)
               ? kNoRow
               : trace_.operation_call[operation];
  }

  void NoteKey(uint32_t key) {
    if (keys_seen_.insert(key).second) groups_.arguments_seen_.emplace(records_.strings[key]);
  }

  std::vector<uint32_t> ValueIds(absl::Span<const format::Argument> arguments) {
    std::vector<uint32_t> ids;
    for (const format::Argument& argument : arguments) {
      NoteKey(argument.key);
      if (records_.strings[argument.key] != groups_.argument_) continue;
      for (std::string& value : ValuesOf(records_, argument)) {
        const auto next = static_cast<uint32_t>(groups_.value_ids_.size());
        ids.push_back(groups_.value_ids_.try_emplace(std::move(value), next).first->second);
      }
    }
    groups_.times_.resize(groups_.value_ids_.size());
    absl::c_sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    return ids;
  }

  std::vector<uint32_t> ValueIds(const format::Scope& scope) {
    return ValueIds(absl::MakeConstSpan(records_.arguments)
                        .subspan(scope.first_argument, scope.argument_count));
  }

  void ReadScopes() {
    scope_with_argument_.resize(records_.scopes.size(), kNoRow);
    model::ForEachScopeParentsFirst(trace_, [&](uint32_t row) {
      const format::Scope& scope = records_.scopes[row];
      if (!model::IsRun(scope)) return;
      if (ValueIds(scope).empty()) {
        if (trace_.scope_parent[row] != kNoRow)
          scope_with_argument_[row] = scope_with_argument_[trace_.scope_parent[row]];
        return;
      }
      scope_with_argument_[row] = row;
      if (scope.kind != pb::SCOPE_RANGE) return;
      events_.emplace_back(scope.start_ns, EventKind::kOpen, row);
      events_.emplace_back(model::OpenUntilNs(scope), EventKind::kClose, row);
    });
  }

  void AddToTotals(int64_t ns, size_t sharers) {
    base::Accumulate(sharers == 0   ? groups_.unassigned_ns_
                     : sharers == 1 ? groups_.own_ns_
                                    : groups_.shared_ns_,
                     ns);
  }

  void Charge(const std::vector<uint32_t>& values, int64_t ns) {
    AddToTotals(ns, values.size());
    for (const uint32_t value : values) groups_.times_[value].Add(ns, values.size());
  }

  // The scope with the argument that began last, of those open at the call. Besides its parents,
  // these can be scopes that cross them. Ask in order of rows.
  uint32_t ScopeWithArgumentAt(uint32_t call) {
    const std::pair place(records_.calls[call].thread, model::MiddleNs(records_.calls[call]));
    for (; next_crossed_ < trace_.crossed_scopes.size(); ++next_crossed_) {
      const uint32_t row = trace_.crossed_scopes[next_crossed_];
      if (std::pair(records_.scopes[row].thread, records_.scopes[row].start_ns) > place) break;
      if (scope_with_argument_[row] == row) open_crossed_.push_back(row);
    }
    for (; !open_crossed_.empty(); open_crossed_.pop_back()) {
      const format::Scope& crossed = records_.scopes[open_crossed_.back()];
      if (std::pair(crossed.thread, crossed.end_ns()) > place) break;
    }
    const uint32_t scope = trace_.call_scope[call];
    const uint32_t nested = scope == kNoRow ? kNoRow : scope_with_argument_[scope];
    if (open_crossed_.empty()) return nested;
    return nested == kNoRow ? open_crossed_.back() : std::max(nested, open_crossed_.back());
  }

  // Charges each call to the innermost scope around it that has the argument. A call with no such
  // scope becomes an event for ChargeRanges.
  void ChargeScopes() {
    std::vector<int64_t> scope_ns(records_.scopes.size());
    for (uint32_t row = 0; row < records_.calls.size(); ++row) {
      if (call_ns_[row] == 0) continue;
      if (const uint32_t scope = ScopeWithArgumentAt(row); scope != kNoRow) {
        base::Accumulate(scope_ns[scope], std::exchange(call_ns_[row], 0));
      } else {
        events_.emplace_back(model::MiddleNs(records_.calls[row]), EventKind::kLaunch, row);
      }
    }
    for (size_t row = 0; row < scope_ns.size(); ++row) {
      if (scope_ns[row] != 0) Charge(ValueIds(records_.scopes[row]), scope_ns[row]);
    }
  }

  // A launch is shared among the open ranges that its own thread began. If there are none, as on a
  // worker thread, it is shared among all open ranges.
  void ChargeRanges() {
    absl::c_sort(events_);
    OpenValues all_threads;
    absl::node_hash_map<uint32_t, OpenValues> by_thread;
    for (const auto& [time_ns, kind, row] : events_) {
      if (kind == EventKind::kLaunch) {
        OpenValues& own = by_thread[trace_.CallerOf(row)];
        OpenValues& open_values = own.size() > 0 ? own : all_threads;
        if (open_values.size() == 0) continue;
        AddToTotals(call_ns_[row], open_values.size());
        open_values.Charge(std::exchange(call_ns_[row], 0));
        continue;
      }
      for (const uint32_t value : ValueIds(records_.scopes[row])) {
        for (OpenValues* open_values : {&all_threads, &by_thread[records_.scopes[row].thread]}) {
          kind == EventKind::kOpen ? open_values->Enter(value)
                                   : open_values->Leave(value, groups_.times_[value]);
        }
      }
    }
  }

  // Takes all that is left. Work with no captured argument is for no value.
  void ChargeCapturedScopes() {
    for (size_t row = 0; row < records_.operations.size(); ++row) {
      if (const uint32_t call = DecidingCall(row); call != kNoRow && call_ns_[call] == 0) continue;
      base::Accumulate(captured_ns_[captured_.Find(row)], records_.operations[row].duration_ns);
    }
    for (uint32_t id = 0; id < captured_ns_.size(); ++id) {
      if (id != 0) NoteKey(records_.captured_arguments[id].key);
      if (captured_ns_[id] != 0) Charge(ValueIds(captured_.ValuesOf(id)), captured_ns_[id]);
    }
  }

  GroupingBuilder& groups_;
  const model::Trace& trace_;
  const format::Records& records_;
  const CapturedArguments captured_;
  std::vector<int64_t> call_ns_;      // by call: the time of its work, until that is charged
  std::vector<int64_t> captured_ns_;  // by captured argument
  absl::flat_hash_set<uint32_t> keys_seen_;
  // By scope: the innermost scope around it that has the argument, itself included.
  std::vector<uint32_t> scope_with_argument_;
  std::vector<Event> events_;
  size_t next_crossed_ = 0;
  std::vector<uint32_t> open_crossed_;  // rows that have the argument; the last is open
};

void GroupingBuilder::Add(const model::Trace& trace) { TraceAdder(*this, trace).AddAll(); }

void GroupingBuilder::AddSteps(const AnalysisContext& context, const StepLoads& loads) {
  const StepArgument* const argument = loads.Find(argument_);
  if (argument == nullptr) return;
  const format::Records& records = context.trace.records;
  std::vector<uint32_t> last_step(times_.size(), kNoRow);  // by value id
  for (const auto [position, row] : argument->uses) {
    const Step& step = context.steps.all[position];
    if (!step.whole || step.warm_up) continue;
    for (const std::string& value : ValuesOf(records, records.arguments[row])) {
      const auto id = value_ids_.find(value);
      if (id != value_ids_.end() && std::exchange(last_step[id->second], position) != position)
        times_[id->second].steps_ns.push_back(step.time.duration_ns);
    }
  }
}

// Does nothing unless the values are numbers that may be a load, and some steps have them.
void GroupingBuilder::OrderByLoad(Grouping& grouping) const {
  constexpr size_t kMaxRanges = 40;
  std::vector<std::pair<double, Group>> sorted;
  size_t values = 0;
  for (const Group& group : grouping.groups) {
    double number = 0;
    if (!absl::SimpleAtod(group.value, &number) || !std::isfinite(number)) return;
    sorted.emplace_back(number, group);
    values += group.steps.count > 0 ? 1 : 0;
  }
  if (values == 0 || !model::MayBeLoad(argument_)) return;
  absl::c_stable_sort(sorted, [](const auto& a, const auto& b) { return a.first < b.first; });
  grouping.groups.clear();
  const size_t values_in_range = (values + kMaxRanges - 1) / kMaxRanges;
  std::vector<std::vector<int64_t>> ranges_ns;
  size_t taken = 0;
  for (const auto& [number, group] : sorted) {
    grouping.groups.push_back(group);
    if (group.steps.count == 0) continue;
    // A value far from the others, such as one very long prompt, gets a range of its own.
    if (grouping.ranges.empty() || taken == values_in_range ||
        (number > 2 * grouping.ranges.back().most && number > 0)) {
      grouping.ranges.emplace_back().least = number;
      ranges_ns.emplace_back();
      taken = 0;
    }
    ++taken;
    grouping.ranges.back().most = number;
    absl::c_copy(times_[value_ids_.at(group.value)].steps_ns, std::back_inserter(ranges_ns.back()));
  }
  for (size_t i = 0; i < ranges_ns.size(); ++i)
    static_cast<StepTimes&>(grouping.ranges[i]) = TimesOfSteps(std::move(ranges_ns[i]));
}

absl::StatusOr<Grouping> GroupingBuilder::Finish() const {
  if (!arguments_seen_.contains(argument_)) {
    constexpr size_t kMaxNamesListed = 30;
    std::vector<std::string> names(arguments_seen_.begin(), arguments_seen_.end());
    if (names.size() > kMaxNamesListed) {
      names.resize(kMaxNamesListed);
      names.push_back(absl::StrCat("and ", arguments_seen_.size() - kMaxNamesListed, " more"));
    }
    return absl::NotFoundError(
        names.empty() ? "no scope or range has any argument"
                      : absl::StrCat("no scope or range has that argument; there are: ",
                                     absl::StrJoin(names, ", "),
                                     base::DidYouMean(argument_, arguments_seen_)));
  }
  std::vector<const std::string*> values(times_.size());
  for (const auto& [value, id] : value_ids_) values[id] = &value;
  Grouping grouping{argument_, own_ns_, shared_ns_, unassigned_ns_, {}};
  // Rounding the running sum, not each share, makes the shares add up.
  long double shares_ns = 0;
  int64_t given_ns = 0;
  for (size_t id = 0; id < times_.size(); ++id) {
    shares_ns += times_[id].share_ns;
    const int64_t share_ns = std::max(Rounded(shares_ns, shared_ns_) - given_ns, int64_t{0});
    given_ns += share_ns;
    grouping.groups.push_back({*values[id], Rounded(times_[id].own_ns, INT64_MAX - share_ns),
                               Rounded(times_[id].shared_ns, shared_ns_), share_ns,
                               TimesOfSteps(times_[id].steps_ns)});
  }
  absl::c_stable_sort(grouping.groups,
                      [](const Group& a, const Group& b) { return a.total_ns() > b.total_ns(); });
  OrderByLoad(grouping);
  return grouping;
}

}  // namespace gpuscope::analysis
