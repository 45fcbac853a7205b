#include "tools/diff/side.h"

#include <algorithm>
#include <functional>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "core/base/loss.h"

namespace gpuscope::diff {

namespace {

// By id: the string's position in sorted order.
std::vector<uint32_t> RanksOfStrings(const format::StringTable& strings) {
  std::vector<std::pair<absl::string_view, uint32_t>> sorted;
  sorted.reserve(strings.size());
  for (uint32_t id = 0; id < strings.size(); ++id) sorted.emplace_back(strings[id], id);
  absl::c_stable_sort(sorted);
  std::vector<uint32_t> ranks(sorted.size());
  for (uint32_t rank = 0; rank < ranks.size(); ++rank) ranks[sorted[rank].second] = rank;
  return ranks;
}

// One part of one trace, with a key that sorts as its names do.
struct PartRow {
  auto key() const { return std::tuple(kind, name_rank, scope_rank); }

  PartKind kind;
  uint32_t name_rank, scope_rank;
  uint32_t run, trace;
  const Part* part;
};

// Calls `visit` with each longest span of rows for which `key` gives one value.
template <class Key, class Visitor>
void ForEachGroup(absl::Span<const PartRow> rows, Key key, Visitor visit) {
  for (size_t size = 0; !rows.empty(); rows.remove_prefix(std::exchange(size, 0))) {
    while (size < rows.size() && std::invoke(key, rows[size]) == std::invoke(key, rows[0])) ++size;
    visit(rows.first(size));
  }
}

void AddShare(const Amount& amount, size_t count, Amount& mean) {
  mean.ns += amount.ns / static_cast<double>(count);
  mean.count += amount.count / static_cast<double>(count);
}

// `rows` are those of one key in one run.
Amount MeanOverTraces(absl::Span<const PartRow> rows, size_t trace_count, Averaging averaging) {
  Amount mean;
  ForEachGroup(rows, &PartRow::trace, [&](absl::Span<const PartRow> of_trace) {
    Amount sum;
    for (const PartRow& row : of_trace)
      AddShare(row.part->amounts[static_cast<size_t>(averaging)], 1, sum);
    AddShare(sum, trace_count, mean);
  });
  return mean;
}

}  // namespace

size_t Side::AssignRun(const std::string& file, const pb::Process& process) {
  if (std::exchange(last_file_, file) != file || runs_.empty()) {
    last_run_ = runs_by_rank_[process.has_rank() ? std::optional(process.rank()) : std::nullopt]++;
  }
  return last_run_;
}

void Side::RecordConditions(const model::Trace& trace) {
  const pb::State& state = trace.state;
  absl::flat_hash_set<uint32_t> used;
  for (const format::Operation& operation : trace.records.operations)
    used.insert(trace.ShapeOf(operation).device);
  for (const pb::Device& device : state.devices()) {
    if (used.contains(device.index()) && !device.name().empty())
      conditions_["devices"].insert(device.name());
  }
  conditions_["numbers of devices"].insert(absl::StrCat(used.size()));
  conditions_["profilers"].insert(state.imported_from().empty() ? "gpuscope"
                                                                : state.imported_from());
  const auto record_if_known = [&](const char* topic, uint32_t number) {
    if (number != 0) conditions_[topic].insert(absl::StrCat(number));
  };
  record_if_known("world sizes", state.process().world_size());
  record_if_known("CUPTI versions", state.cupti().version());
  record_if_known("driver versions", state.cupti().driver_version());
  if (state.imported_from().empty()) {
    conditions_["settings of GPUSCOPE_API_CALLS"].insert(state.cupti().all_api_calls() ? "all"
                                                                                       : "default");
  }
  const auto& left_out = state.cupti().left_out();
  conditions_["things left out"].insert(left_out.empty() ? "nothing"
                                                         : absl::StrJoin(left_out, "+"));
  conditions_["ways of timing kernels"].insert(state.cupti().hardware_tracing() ? "hardware"
                                                                                : "software");
}

void Side::Add(const std::string& file, const model::Trace& trace) {
  // Even from a trace that is skipped, since the loss may be why it has no GPU work.
  for (const auto& [reason, count] : trace.losses) losses_.insert(reason);
  const analysis::AnalysisContext context(trace, 0, step_name_);
  Profiles profiles = MakeProfiles(context, strings_);
  if (profiles.back().empty()) return;
  const size_t run = AssignRun(file, trace.state.process());
  if (run == runs_.size()) runs_.emplace_back();
  runs_[run].push_back(std::move(profiles));
  RecordConditions(trace);
  if (choice_.empty()) return;
  ptrdiff_t position = -1;
  for (size_t i = 0; i <= run; ++i) position += static_cast<ptrdiff_t>(runs_[i].size());
  chosen_.insert(chosen_.begin() + position, ChooseSteps(context, choice_, strings_));
}

void Side::AddUnreadable(const analysis::UnreadableFile& file) {
  losses_.emplace(base::LossName(base::Loss::kUnreadableFile));
  unreadable_files_.push_back(file);
}

bool Side::Has(Basis basis) const {
  return absl::c_all_of(runs_, [&](const std::vector<Profiles>& run) {
    return absl::c_all_of(
        run, [&](const Profiles& trace) { return !trace[static_cast<size_t>(basis)].empty(); });
  });
}

std::vector<const UnitSeries*> Side::Series(Basis basis) const {
  std::vector<const UnitSeries*> series;
  for (const std::vector<Profiles>& run : runs_) {
    for (const Profiles& trace : run) series.push_back(&trace[static_cast<size_t>(basis)].series);
  }
  return series;
}

double Side::Mean(Basis basis, absl::FunctionRef<double(const UnitSeries&)> value_of) const {
  const std::vector<const UnitSeries*> traces = Series(basis);
  double sum = 0;
  for (const UnitSeries* series : traces) sum += value_of(*series);
  return sum / static_cast<double>(traces.size());
}

std::set<std::string> Side::StepNames(Basis basis) const {
  std::set<std::string> names;
  for (const UnitSeries* series : Series(basis)) names.insert(series->origin.name);
  return names;
}

bool Side::MayLackWork(Basis basis) const {
  return absl::c_any_of(Series(basis),
                        [](const UnitSeries* series) { return series->may_lack_work; });
}

// The traces of a run are taken to be fully correlated, as the ranks of a job are, so averaging
// them does not reduce the variance.
std::vector<TimeEstimate> Side::ByRun(const std::vector<TimeEstimate>& by_trace) const {
  auto next = by_trace.begin();
  std::vector<TimeEstimate> times;
  for (const std::vector<Profiles>& run : runs_) {
    const auto count = static_cast<double>(run.size());
    TimeEstimate& mean = times.emplace_back();
    for (size_t trace = 0; trace < run.size(); ++trace) {
      const TimeEstimate& time = *next++;
      mean.samples = std::max(mean.samples, time.samples);
      mean.degrees_of_freedom = std::max(mean.degrees_of_freedom, time.degrees_of_freedom);
      mean.mean_ns += time.mean_ns / count;
      mean.variance_ns2 += time.variance_ns2 / count;
    }
  }
  return times;
}

NamedParts Side::MeanParts(Basis basis, Averaging averaging) const {
  const std::vector<uint32_t> ranks = RanksOfStrings(strings_);
  std::vector<PartRow> rows;
  for (uint32_t run = 0; run < runs_.size(); ++run) {
    for (uint32_t trace = 0; trace < runs_[run].size(); ++trace) {
      for (const Part& part : runs_[run][trace][static_cast<size_t>(basis)].parts) {
        // A part that only the trimmed units have does not exist in the trimmed mean.
        const Amount& amount = part.amounts[static_cast<size_t>(averaging)];
        if (amount.ns == 0 && amount.count == 0) continue;
        rows.push_back({part.kind, ranks[part.name], ranks[part.scope], run, trace, &part});
      }
    }
  }
  absl::c_stable_sort(rows, [](const PartRow& a, const PartRow& b) { return a.key() < b.key(); });
  NamedParts parts;
  parts.reserve(rows.size());
  ForEachGroup(rows, &PartRow::key, [&](absl::Span<const PartRow> of_key) {
    Amount mean;
    ForEachGroup(of_key, &PartRow::run, [&](absl::Span<const PartRow> of_run) {
      AddShare(MeanOverTraces(of_run, runs_[of_run[0].run].size(), averaging), runs_.size(), mean);
    });
    const Part& part = *of_key[0].part;
    parts.push_back({part.kind, strings_[part.name], strings_[part.scope], mean});
  });
  return parts;
}

}  // namespace gpuscope::diff
