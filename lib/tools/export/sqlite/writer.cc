// Writes traces as the rows of an SQLite database.
#include <memory>
#include <utility>
#include <vector>

#include "absl/base/casts.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/model/left_out.h"
#include "core/model/names.h"
#include "core/model/scope_work.h"
#include "tools/analysis/serving/step_arguments.h"
#include "tools/analysis/steps/steps.h"
#include "tools/export/labels.h"
#include "tools/export/sqlite/findings.h"
#include "tools/export/sqlite/output.h"
#include "tools/export/sqlite/schema.h"
#include "tools/export/writer.h"

namespace gpuscope::exporter {
namespace {

// Ids run on from one trace to the next, so that no join can pair rows of different processes.
struct NextIds {
  int64_t trace = 1, scope = 1, call = 1, operation = 1, step = 1, string = 1;
};

Cell IdOrNull(uint32_t id) { return ValueIf(id != format::kNoId, id); }
Cell RowId(int64_t first, uint32_t row) { return ValueIf(row != model::kNoRow, first + row); }

class RowWriter {
 public:
  RowWriter(const model::Trace& trace, absl::string_view step, NextIds& next, SqliteOutput& out)
      : trace_(trace),
        records_(trace.records),
        steps_(analysis::FindSteps(trace, step)),
        first_(next),
        next_(next),
        out_(out),
        labels_(records_),
        path_ids_(records_.paths.size()) {}

  void WriteAll(const Origin& origin) {
    WriteTrace(origin);
    WriteScopes();
    WriteSteps();
    WriteCalls();
    WriteOperations();
    WriteMemory();
    for (const format::Counter& counter : records_.counters) {
      out_.Insert("counters", {first_.trace, counter.time_ns, records_.strings[counter.name],
                               absl::bit_cast<double>(counter.value_bits)});
    }
  }

 private:
  int64_t StringId(absl::string_view text) {
    const auto [entry, added] = string_ids_.try_emplace(text, next_.string);
    if (added) out_.Insert("strings", {next_.string++, text});
    return entry->second;
  }

  Cell PathId(uint32_t path) {
    if (path != 0 && path_ids_[path] == 0) {
      path_ids_[path] = StringId(model::PathName(records_, path));
    }
    return ValueIf(path != 0, path_ids_[path]);
  }

  void WriteTrace(const Origin& origin) {
    const pb::State& state = trace_.state;
    const pb::Process& process = state.process();
    const bool is_aligned = origin.offset.basis != collectives::ClockOffset::Basis::kNoMatch;
    out_.Insert(
        "traces",
        {next_.trace++, origin.file, process.program(), TextOrNull(process.host()), process.pid(),
         ValueIf(process.has_rank(), process.rank()),
         ValueIf(process.world_size() != 0, process.world_size()), state.capture(),
         TextOrNull(state.imported_from()), state.start_ns(), state.until_ns() - state.start_ns(),
         origin.offset.offset_ns, ValueIf(is_aligned, origin.offset.uncertainty_ns),
         ValueIf(origin.merged, collectives::DescribeOffset(origin.offset)),
         ValueIf(!state.cupti().left_out().empty(), absl::StrJoin(state.cupti().left_out(), ",")),
         TextOrNull(steps_.origin.name)});
    for (const pb::Device& device : state.devices()) {
      out_.Insert("devices", {first_.trace, device.index(), TextOrNull(device.name()),
                              ValueIf(device.memory_bytes() != 0, device.memory_bytes())});
    }
    absl::btree_map<uint32_t, uint32_t> names;
    for (const format::Thread& thread : records_.threads) names[thread.thread] = thread.name;
    for (const auto& [thread, name] : names) {
      out_.Insert("threads", {first_.trace, thread, records_.strings[name]});
    }
    for (const auto& [reason, count] : trace_.losses) {
      out_.Insert("losses", {first_.trace, reason, count});
    }
  }

  const char* KindOf(const format::Scope& scope) const {
    if (scope.kind == pb::SCOPE_RANGE) return "range";
    if (scope.kind == pb::SCOPE_MARK) return "mark";
    return records_.sites[scope.site].role == pb::SITE_OPERATOR ? "operator" : "scope";
  }

  void WriteScopes() {
    const model::ScopeWork work = model::MeasureScopeWork(trace_, [](size_t) { return true; });
    for (size_t row = 0; row < records_.scopes.size(); ++row) {
      const format::Scope& scope = records_.scopes[row];
      const int64_t id = next_.scope++;
      const bool is_run = model::IsRun(scope);
      out_.Insert("scope_rows",
                  {id, first_.trace, RowId(first_.scope, trace_.scope_parent[row]), scope.thread,
                   StringId(records_.strings[records_.sites[scope.site].name]),
                   PathId(trace_.scope_path[row]), KindOf(scope), trace_.IsWhole(scope),
                   scope.start_ns, scope.duration_ns, ValueIf(is_run, work.by_scope[row].ns),
                   ValueIf(is_run, work.by_scope[row].kernels)});
      for (uint32_t i = 0; i < scope.argument_count; ++i) {
        WriteArgument(id, records_.arguments[scope.first_argument + i]);
      }
    }
  }

  void WriteArgument(int64_t scope, const format::Argument& argument) {
    const auto insert = [&](Cell value) {
      out_.Insert("arguments", {scope, records_.strings[argument.key], value});
    };
    if (argument.type == pb::ARGUMENT_TEXT) {
      return insert(records_.strings[static_cast<uint32_t>(argument.value)]);
    }
    if (argument.type == pb::ARGUMENT_DOUBLE) return insert(absl::bit_cast<double>(argument.value));
    if (argument.type == pb::ARGUMENT_INT || argument.value <= INT64_MAX)
      return insert(argument.value);
    insert(absl::StrCat("0x", absl::Hex(argument.value)));
  }

  void WriteSteps() {
    const std::vector<analysis::StepArgument> arguments =
        analysis::ArgumentsOfSteps(trace_, steps_);
    for (size_t row = 0; row < steps_.all.size(); ++row) {
      const analysis::Step& step = steps_.all[row];
      const int64_t id = next_.step++;
      const bool has_phase = step.phase < steps_.phases.size();
      out_.Insert("steps", {id, first_.trace, RowId(first_.scope, step.scope), step.thread,
                            has_phase ? TextOrNull(steps_.phases[step.phase].name) : Cell(),
                            step.warm_up, step.whole, step.time.start_ns, step.time.duration_ns});
      for (const analysis::StepArgument& argument : arguments) {
        const std::string value = analysis::StepValue(trace_, argument, row);
        if (!value.empty()) out_.Insert("step_arguments", {id, argument.name, value});
      }
    }
  }

  void WriteCalls() {
    for (size_t row = 0; row < records_.calls.size(); ++row) {
      const format::Call& call = records_.calls[row];
      const std::string& source = labels_.Source(trace_.call_stack[row]);
      out_.Insert(
          "call_rows",
          {next_.call++, first_.trace, RowId(first_.scope, trace_.call_scope[row]), call.thread,
           StringId(records_.strings[call.name]), source.empty() ? Cell() : Cell(StringId(source)),
           call.domain == pb::CALL_DRIVER ? "driver" : "runtime", call.correlation, call.result,
           call.start_ns, call.duration_ns});
    }
    for (const model::Wait& wait : trace_.waits) {
      out_.Insert("syncs", {first_.trace, RowId(first_.call, wait.call),
                            model::SyncName(wait.sync.kind), IdOrNull(wait.device),
                            IdOrNull(wait.sync.stream), wait.sync.start_ns, wait.sync.duration_ns});
    }
  }

  void WriteOperations() {
    for (size_t row = 0; row < records_.operations.size(); ++row) {
      const format::Operation& operation = records_.operations[row];
      const format::Shape& shape = trace_.ShapeOf(operation);
      const bool is_kernel = shape.kind == pb::OPERATION_KERNEL;
      out_.Insert(
          "operation_rows",
          {next_.operation++,
           first_.trace,
           RowId(first_.call, trace_.operation_call[row]),
           StringId(labels_.Operation(operation.shape)),
           PathId(trace_.operation_path[row]),
           model::OperationKindName(shape.kind),
           shape.device,
           shape.stream,
           operation.correlation,
           ValueIf(operation.graph != 0, operation.graph),
           ValueIf(!model::RunsKernels(shape) || shape.bytes != 0, shape.bytes),
           TextOrNull(records_.strings[shape.collective]),
           TextOrNull(records_.strings[shape.communicator]),
           ValueIf(is_kernel, absl::StrJoin(shape.grid, ",")),
           ValueIf(is_kernel, absl::StrJoin(shape.block, ",")),
           ValueIf(is_kernel, shape.registers_per_thread),
           ValueIf(is_kernel, int64_t{shape.static_shared_bytes} + shape.dynamic_shared_bytes),
           operation.start_ns,
           operation.duration_ns,
           RowId(first_.step, steps_.OfOperation(trace_, row))});
    }
  }

  void WriteMemory() {
    std::vector<model::MemoryAccount> accounts = trace_.memory.accounts;
    for (const model::MemoryChange& change : trace_.memory.changes) {
      model::MemoryAccount& account = accounts[change.account];
      const bool is_in_trace = change.allocation != model::kEarlierEvent;
      out_.Insert("memory",
                  {first_.trace, change.time_ns, IdOrNull(account.device),
                   model::MemoryKindName(account.kind), TextOrNull(account.allocator), change.bytes,
                   account.bytes += change.bytes,
                   RowId(first_.scope,
                         is_in_trace ? trace_.memory_scope[change.allocation] : model::kNoRow)});
    }
    for (const format::MemorySample& sample : records_.memory_samples) {
      out_.Insert("memory_samples", {first_.trace, sample.time_ns, sample.device, sample.used_bytes,
                                     sample.device_wide});
    }
  }

  const model::Trace& trace_;
  const format::Records& records_;
  const analysis::Steps steps_;
  const NextIds first_;
  NextIds& next_;
  SqliteOutput& out_;
  Labels labels_;
  absl::flat_hash_map<std::string, int64_t> string_ids_;
  std::vector<int64_t> path_ids_;  // 0 until first needed
};

class SqliteFile : public Writer {
 public:
  SqliteFile(const std::string& path, const std::string& step)
      : step_(step), out_(path), findings_(step, out_) {
    out_.Execute("BEGIN");
    out_.Execute(kSqliteSchema);
  }

  const absl::Status& status() const { return out_.status(); }

  absl::Status Add(const Origin& origin, model::Trace trace) override {
    const int64_t id = next_.trace;
    RowWriter(trace, step_, next_, out_).WriteAll(origin);
    const absl::Status analysed = findings_.Add(id, origin, std::move(trace));
    return analysed.ok() ? status() : analysed;
  }

  void AddUnreadable(const std::vector<analysis::UnreadableFile>& files) override {
    for (const auto& [file, error] : files) out_.Insert("unreadable_files", {file, error});
  }

  absl::Status Finish() override {
    if (!step_.empty() && next_.step == NextIds().step) {
      return absl::NotFoundError(absl::StrCat("no scope or function has the name or path ", step_));
    }
    findings_.Finish();
    out_.Execute(kSqliteIndexes);
    out_.Execute("COMMIT");
    return status();
  }

 private:
  const std::string step_;
  SqliteOutput out_;
  FindingWriter findings_;
  NextIds next_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Writer>> SqliteWriter(const std::string& path,
                                                     const std::string& step) {
  auto file = std::make_unique<SqliteFile>(path, step);
  if (!file->status().ok()) return file->status();
  return std::unique_ptr<Writer>(std::move(file));
}

}  // namespace gpuscope::exporter
