#include "tools/analysis/serving/step_arguments.h"

#include <cmath>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/base/casts.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/model/arguments.h"
#include "core/model/name_kinds.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// Strips whitespace and then one enclosing pair of delimiters. `pairs` lists them, as in "[](){}".
absl::string_view StripDelimiters(absl::string_view text, absl::string_view pairs) {
  text = absl::StripAsciiWhitespace(text);
  for (size_t i = 0; i < pairs.size() && text.size() >= 2; i += 2) {
    if (text.front() == pairs[i] && text.back() == pairs[i + 1]) {
      return text.substr(1, text.size() - 2);
    }
  }
  return text;
}

bool HasOwnArguments(const format::Records& records, const format::Scope& scope) {
  return scope.argument_count > 0 && records.sites[scope.site].role == pb::SITE_USER;
}

// Finds the step in which a scope lies.
class StepLocator {
 public:
  StepLocator(const model::Trace& trace, const Steps& steps) : trace_(trace), steps_(steps) {
    for (uint32_t step = 0; step < steps.all.size(); ++step) {
      by_thread_[steps.all[step].thread].push_back(step);
      if (steps.all[step].scope != kNoRow) by_scope_[steps.all[step].scope] = step;
    }
  }

  // kNoRow for a scope that is in no step, or around several.
  uint32_t StepOf(uint32_t row) const {
    if (const auto own = by_scope_.find(row); own != by_scope_.end()) return own->second;
    const format::Scope& scope = trace_.records.scopes[row];
    if (scope.kind == pb::SCOPE_RANGE) return kNoRow;
    if (const auto lane = by_thread_.find(scope.thread); lane != by_thread_.end()) {
      const auto next = absl::c_partition_point(lane->second, [&](uint32_t step) {
        return steps_.all[step].host.start_ns <= scope.start_ns;
      });
      if (next == lane->second.begin()) return kNoRow;
      const int64_t end_ns = next == lane->second.end()
                                 ? steps_.all[lane->second.back()].host.end_ns()
                                 : steps_.all[*next].host.start_ns;
      return scope.end_ns() <= end_ns ? *std::prev(next) : kNoRow;
    }
    // Steps that nothing marks may end inside the scope, at its last wait.
    const size_t first = CallsBefore(scope.thread, scope.start_ns);
    const size_t end = CallsBefore(scope.thread, scope.end_ns());
    if (first == end) return StepScheduledBy(scope);
    if (steps_.call_step[end - 1] - steps_.call_step[first] > 1) return kNoRow;
    return steps_.call_step[first];
  }

 private:
  // A scheduler's own step makes no calls, and hands the work to a thread that launches it.
  uint32_t StepScheduledBy(const format::Scope& scope) const {
    const auto first_from = [&](int64_t ns) {
      return absl::c_partition_point(steps_.all,
                                     [&](auto& step) { return step.host.start_ns < ns; });
    };
    const auto step = first_from(scope.start_ns);
    const format::Records& records = trace_.records;
    return first_from(scope.end_ns()) - step == 1 &&
                   model::KindOfName(records.strings[records.sites[scope.site].name]) ==
                       model::NameKind::kStep
               ? static_cast<uint32_t>(step - steps_.all.begin())
               : kNoRow;
  }

  size_t CallsBefore(uint32_t thread, int64_t time_ns) const {
    const std::vector<format::Call>& calls = trace_.records.calls;
    return absl::c_partition_point(calls,
                                   [&](const format::Call& call) {
                                     return std::pair(call.thread, call.start_ns) <
                                            std::pair(thread, time_ns);
                                   }) -
           calls.begin();
  }

  const model::Trace& trace_;
  const Steps& steps_;
  absl::flat_hash_map<uint32_t, std::vector<uint32_t>> by_thread_;
  absl::flat_hash_map<uint32_t, uint32_t> by_scope_;
};

// By step: its scope, or else that of its first launch.
std::vector<uint32_t> ScopesOfSteps(const model::Trace& trace, const Steps& steps) {
  std::vector<uint32_t> scopes;
  scopes.reserve(steps.all.size());
  for (const Step& step : steps.all) scopes.push_back(step.scope);
  for (size_t row = 0; !steps.origin.IsMarked() && row < trace.records.operations.size(); ++row) {
    const uint32_t step = steps.OfOperation(trace, row);
    if (step != kNoRow && scopes[step] == kNoRow) scopes[step] = trace.ScopeOf(row);
  }
  return scopes;
}

class ArgumentGatherer {
 public:
  ArgumentGatherer(const model::Trace& trace, const Steps& steps, absl::string_view wanted)
      : trace_(trace), records_(trace.records), steps_(steps), wanted_(wanted) {}

  std::vector<StepArgument> Gather() && {
    const StepLocator locator(trace_, steps_);
    for (uint32_t row = 0; row < records_.scopes.size(); ++row) {
      if (!HasOwnArguments(records_, records_.scopes[row])) continue;
      if (const uint32_t step = locator.StepOf(row); step != kNoRow) Add(row, step);
    }
    // What a step does not say itself, it takes from the scopes around it.
    for (auto& [key, gathered] : by_key_) gathered.has_step.resize(steps_.all.size());
    const std::vector<uint32_t> scopes = ScopesOfSteps(trace_, steps_);
    for (uint32_t step = 0; step < scopes.size(); ++step) {
      for (uint32_t row = scopes[step]; row != kNoRow; row = trace_.scope_parent[row]) {
        if (HasOwnArguments(records_, records_.scopes[row]) && locator.StepOf(row) == kNoRow)
          Add(row, step, /*is_around=*/true);
      }
    }
    std::vector<StepArgument> arguments;
    arguments.reserve(by_key_.size());
    for (auto& [key, gathered] : by_key_) arguments.push_back(Finish(key, gathered));
    absl::c_sort(arguments, [](const auto& a, const auto& b) { return a.name < b.name; });
    return arguments;
  }

 private:
  struct Gathered {
    std::vector<StepArgument::Use> uses;
    std::vector<bool> has_step;
    uint32_t scope = kNoRow;  // of the last use
  };

  // Scopes come in order of thread and start, so only the last one that counted can hold this one.
  void Add(uint32_t row, uint32_t step, bool is_around = false) {
    constexpr size_t kMaxNames = 32;
    const format::Scope& scope = records_.scopes[row];
    for (uint32_t at = scope.first_argument; at < scope.first_argument + scope.argument_count;
         ++at) {
      const uint32_t key = records_.arguments[at].key;
      if (by_key_.size() >= kMaxNames && !by_key_.contains(key) && records_.strings[key] != wanted_)
        continue;
      Gathered& gathered = by_key_[key];
      gathered.has_step.resize(steps_.all.size());
      if (gathered.scope != kNoRow && gathered.scope != row && !is_around) {
        const format::Scope& last = records_.scopes[gathered.scope];
        if (last.thread == scope.thread && scope.start_ns < last.end_ns()) continue;
      }
      if (is_around && gathered.has_step[step]) continue;
      gathered.uses.push_back({step, at});
      gathered.has_step[step] = true;
      gathered.scope = row;
    }
  }

  StepArgument Finish(uint32_t key, Gathered& gathered) const {
    StepArgument argument{std::string(records_.strings[key]), std::move(gathered.uses),
                          std::vector<double>(steps_.all.size(), NAN)};
    absl::c_stable_sort(argument.uses, [](auto a, auto b) { return a.step < b.step; });
    std::vector<double> sums = argument.numbers;
    bool only_repeats = true;
    for (const auto [step, row] : argument.uses) {
      const std::optional<double> number = model::NumberOf(records_.arguments[row]);
      if (!number) continue;
      const bool is_first = std::isnan(sums[step]);
      only_repeats &= is_first || argument.numbers[step] == *number;
      argument.numbers[step] = *number;
      sums[step] = *number + (is_first ? 0 : sums[step]);
    }
    if (!only_repeats) argument.numbers = std::move(sums);
    return argument;
  }

  const model::Trace& trace_;
  const format::Records& records_;
  const Steps& steps_;
  const absl::string_view wanted_;
  absl::btree_map<uint32_t, Gathered> by_key_;
};

}  // namespace

std::vector<StepArgument> ArgumentsOfSteps(const model::Trace& trace, const Steps& steps,
                                           absl::string_view wanted) {
  if (steps.all.empty() || trace.records.arguments.empty()) return {};
  return ArgumentGatherer(trace, steps, wanted).Gather();
}

std::string StepValue(const model::Trace& trace, const StepArgument& argument, size_t step) {
  const auto use =
      absl::c_partition_point(argument.uses, [&](auto other) { return other.step < step; });
  if (use == argument.uses.end() || use->step != step) return "";
  const format::Argument& first = trace.records.arguments[use->argument];
  if (first.type == pb::ARGUMENT_TEXT)
    return std::string(trace.records.strings[static_cast<uint32_t>(first.value)]);
  // A double would round a 64-bit id.
  const bool is_alone = std::next(use) == argument.uses.end() || std::next(use)->step != step;
  return is_alone ? ValuesOf(trace.records, first)[0] : NumberText(argument.numbers[step]);
}

std::string NumberText(double value) { return absl::StrFormat("%.16g", value); }

std::vector<std::string> ValuesOf(const format::Records& records,
                                  const format::Argument& argument) {
  if (argument.type == pb::ARGUMENT_INT)
    return {absl::StrCat(static_cast<int64_t>(argument.value))};
  if (argument.type == pb::ARGUMENT_DOUBLE)
    return {NumberText(absl::bit_cast<double>(argument.value))};
  if (argument.type != pb::ARGUMENT_TEXT) return {absl::StrCat(argument.value)};
  std::vector<std::string> values;
  const absl::string_view list = records.strings[static_cast<uint32_t>(argument.value)];
  for (const absl::string_view item : absl::StrSplit(StripDelimiters(list, "[](){}"), ',')) {
    if (const absl::string_view value = StripDelimiters(item, "''\"\""); !value.empty()) {
      values.emplace_back(value);
    }
  }
  return values;
}

}  // namespace gpuscope::analysis
