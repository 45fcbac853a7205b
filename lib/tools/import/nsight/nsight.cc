#include "tools/import/nsight/nsight.h"

#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/left_out.h"
#include "core/cuda_api/calls.h"
#include "core/model/page_migration.h"
#include "tools/import/bytes/other_formats.h"
#include "tools/import/imported_records.h"
#include "tools/import/missing/missing_work.h"
#include "tools/import/nsight/machine.h"
#include "tools/import/scope_names.h"

namespace gpuscope::import {
namespace {

constexpr absl::string_view kKernels = "CUPTI_ACTIVITY_KIND_KERNEL";
constexpr absl::string_view kCopies = "CUPTI_ACTIVITY_KIND_MEMCPY";
constexpr absl::string_view kMemsets = "CUPTI_ACTIVITY_KIND_MEMSET";
constexpr absl::string_view kGraphs = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
constexpr absl::string_view kCalls = "CUPTI_ACTIVITY_KIND_RUNTIME";
constexpr absl::string_view kSyncs = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION";
constexpr absl::string_view kNvtx = "NVTX_EVENTS";

constexpr absl::string_view kTraceOption = "--trace=cuda,nvtx";

enum DiagnosticLevel { kWarningLevel = 2, kErrorLevel = 3 };
enum NvtxType { kMark = 34, kPushPop = 59, kStartEnd = 60, kDomainCreate = 75 };

// A global id packs the machine, the process and the thread; the last two have 24 bits each.
constexpr int kIdBits = 24;
uint64_t ProcessKey(int64_t global_id) { return static_cast<uint64_t>(global_id) >> kIdBits; }
uint32_t LowId(uint64_t id) { return id & ((1 << kIdBits) - 1); }

// Nsight numbers the kinds of memory from pageable, whereas pb::MemoryKind starts with unknown.
uint8_t MemoryKindOf(std::optional<int64_t> kind) {
  return kind && *kind >= 0 && *kind < pb::MEMORY_MANAGED_STATIC ? static_cast<uint8_t>(*kind + 1)
                                                                 : 0;
}

// After CUPTI's own directions come three for the migrations of unified memory.
void DescribeCopyKind(int64_t kind, format::StringTable& strings, format::Shape& shape) {
  constexpr uint8_t kMigrations[] = {pb::COPY_HTOD, pb::COPY_DTOH, pb::COPY_DTOD};
  if (kind < 0 || kind > pb::COPY_PTOP + 3) return;
  if (kind <= pb::COPY_PTOP) {
    shape.direction = static_cast<uint8_t>(kind);
  } else {
    model::MakePageMigration(kMigrations[kind - pb::COPY_PTOP - 1], strings, shape);
  }
}

class NsightReader {
 public:
  NsightReader(Database& database, Progress& progress) : database_(database), progress_(progress) {}

  absl::StatusOr<std::vector<model::Trace>> Read() && {
    uint64_t rows = 0;
    for (const auto table : {kKernels, kCopies, kMemsets, kGraphs, kCalls, kSyncs, kNvtx}) {
      rows += database_.CountRows(table);
    }
    if (rows > kMaxEvents) return TooManyEvents();
    progress_.done = 0;
    progress_.total = rows;
    database_.ForEachRow("StringIds", {"id", "value"}, [&](const Row& row) {
      strings_[row.Int64(0)] = std::string(row.Text(1));
    });
    ReadKernels();
    ReadCopiesAndFills();
    ReadWholeGraphs();
    ReadCalls();
    ReadSyncs();
    ReadNvtx();
    ReadMemory();
    ReadOverheads();
    ReadProcesses();
    ReadDiagnostics();
    return Finish(NsightMachine(database_));
  }

 private:
  using Columns = std::vector<absl::string_view>;

  absl::string_view LookUpString(std::optional<int64_t> id) const {
    const auto found = id ? strings_.find(*id) : strings_.end();
    return found == strings_.end() ? absl::string_view() : absl::string_view(found->second);
  }

  // Null for a process that did nothing of interest.
  ImportedRecords* FindProcess(int64_t global_id) {
    const auto found = processes_.find(ProcessKey(global_id));
    return found == processes_.end() ? nullptr : &found->second;
  }

  // The first three columns are the start, the end and a global id. For operations, the correlation
  // id is in `correlation_column`.
  template <class Visitor>
  void ForEachEvent(absl::string_view table, const Columns& columns, Visitor visit,
                    std::optional<int> correlation_column = std::nullopt) {
    database_.ForEachRow(table, columns, [&](const Row& row) {
      progress_.done.fetch_add(1, std::memory_order_relaxed);
      if (progress_.cancelled) return database_.Fail(absl::CancelledError("no longer wanted"));
      if (processes_.size() > kMaxProcesses) return database_.Fail(TooManyEvents());
      ImportedRecords& imported = processes_[ProcessKey(row.Int64(2))];
      const std::optional<int64_t> start_ns = row.Optional(0);
      int64_t duration_ns = 0;
      const bool overflows = __builtin_sub_overflow(row.Optional(1).value_or(row.Int64(0)),
                                                    row.Int64(0), &duration_ns);
      const auto time = overflows ? std::nullopt : CheckedInterval(start_ns, duration_ns);
      if (!time && correlation_column)
        return imported.AddUntimedOperation(row.Int64(*correlation_column));
      if (!time) return imported.AddLoss(base::Loss::kInvalidTimestamps);
      visit(row, *time, imported.records);
    });
  }

  // Reads the columns that all operations have, and then `extra_columns`, which are numbered from
  // kExtra. `describe` fills in the shape from those extra columns.
  static constexpr int kExtra = 9;
  template <class Describer>
  void ReadOperations(absl::string_view table, const Columns& extra_columns, Describer describe) {
    Columns columns = {"start",    "end",           "globalPid",   "deviceId", "contextId",
                       "streamId", "correlationId", "graphNodeId", "graphId"};
    columns.insert(columns.end(), extra_columns.begin(), extra_columns.end());
    ForEachEvent(
        table, columns,
        [&](const Row& row, format::Interval time, format::Records& records) {
          format::Shape shape;
          shape.device = row.Uint32(3);
          shape.context = row.Uint32(4);
          shape.stream = row.Uint32(5);
          describe(row, shape, records);
          records.operations.push_back({time, static_cast<uint64_t>(row.Int64(6)),
                                        static_cast<uint64_t>(row.Int64(7)),
                                        records.shapes.Intern(shape), row.Uint32(8)});
        },
        /*correlation_column=*/6);
  }

  void ReadKernels() {
    ReadOperations(kKernels,
                   {"gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ", "registersPerThread",
                    "staticSharedMemory", "dynamicSharedMemory", "demangledName", "shortName"},
                   [&](const Row& row, format::Shape& shape, format::Records& records) {
                     for (int axis = 0; axis < 3; ++axis) {
                       shape.grid[axis] = row.Uint32(kExtra + axis);
                       shape.block[axis] = row.Uint32(kExtra + 3 + axis);
                     }
                     shape.registers_per_thread = row.Uint32(kExtra + 6);
                     shape.static_shared_bytes = row.Uint32(kExtra + 7);
                     shape.dynamic_shared_bytes = row.Uint32(kExtra + 8);
                     const absl::string_view name = LookUpString(row.Optional(kExtra + 9));
                     shape.name = records.strings.Intern(
                         name.empty() ? LookUpString(row.Optional(kExtra + 10)) : name);
                   });
  }

  void ReadCopiesAndFills() {
    ReadOperations(kCopies,
                   {"bytes", "copyKind", "srcKind", "dstKind", "srcDeviceId", "dstDeviceId"},
                   [](const Row& row, format::Shape& shape, format::Records& records) {
                     shape.kind = pb::OPERATION_MEMCPY;
                     shape.bytes = row.Int64(kExtra);
                     shape.source_kind = MemoryKindOf(row.Optional(kExtra + 2));
                     shape.destination_kind = MemoryKindOf(row.Optional(kExtra + 3));
                     shape.source_device = row.Uint32(kExtra + 4);
                     shape.destination_device = row.Uint32(kExtra + 5);
                     DescribeCopyKind(row.Int64(kExtra + 1), records.strings, shape);
                   });
    ReadOperations(kMemsets, {"bytes", "memKind"},
                   [](const Row& row, format::Shape& shape, format::Records&) {
                     shape.kind = pb::OPERATION_MEMSET;
                     shape.bytes = row.Int64(kExtra);
                     shape.destination_kind = MemoryKindOf(row.Optional(kExtra + 1));
                   });
  }

  // By default Nsight records a graph's replay and not its nodes.
  void ReadWholeGraphs() {
    ReadOperations(kGraphs, {}, [](const Row&, format::Shape& shape, format::Records&) {
      shape.kind = pb::OPERATION_GRAPH;
    });
    for (auto& [key, imported] : processes_) {
      const std::vector<format::Operation>& operations = imported.records.operations;
      if (operations.empty() ||
          imported.records.shapes[operations.back().shape].kind != pb::OPERATION_GRAPH)
        continue;
      imported.state.mutable_cupti()->add_left_out(
          std::string(base::DetailName(base::Detail::kGraphNodes)));
    }
  }

  void ReadCalls() {
    ForEachEvent(kCalls, {"start", "end", "globalTid", "correlationId", "nameId", "returnValue"},
                 [&](const Row& row, format::Interval time, format::Records& records) {
                   const absl::string_view name =
                       cuda_api::PlainCallName(LookUpString(row.Optional(4)));
                   const bool is_runtime = absl::StartsWith(name, "cuda");
                   records.calls.push_back(
                       {time, static_cast<uint64_t>(row.Int64(3)), LowId(row.Int64(2)),
                        records.strings.Intern(name), row.Uint32(5),
                        static_cast<uint8_t>(is_runtime ? pb::CALL_RUNTIME : pb::CALL_DRIVER)});
                 });
  }

  void ReadSyncs() {
    const auto add = [](const Row& row, format::Interval time, format::Records& records,
                        uint8_t kind) {
      records.syncs.push_back({time, static_cast<uint64_t>(row.Int64(3)), row.Uint32(4),
                               row.Uint32(5), row.Uint32(6), kind});
    };
    ForEachEvent(kSyncs,
                 {"start", "end", "globalPid", "correlationId", "contextId", "streamId", "eventId",
                  "syncType"},
                 [&](const Row& row, format::Interval time, format::Records& records) {
                   const uint32_t kind = row.Uint32(7);
                   add(row, time, records,
                       kind <= pb::SYNC_CONTEXT ? static_cast<uint8_t>(kind) : 0);
                 });
    // Event records have no usable timestamp, so each takes the time of the process's first sync.
    database_.ForEachRow("CUPTI_ACTIVITY_KIND_CUDA_EVENT",
                         {"", "", "globalPid", "correlationId", "contextId", "streamId", "eventId"},
                         [&](const Row& row) {
                           ImportedRecords* imported = FindProcess(row.Int64(2));
                           if (imported == nullptr || imported->records.syncs.empty()) return;
                           add(row, {imported->records.syncs.front().start_ns, 0},
                               imported->records, pb::SYNC_EVENT_RECORD);
                         });
  }

  void ReadNvtx() {
    const Columns columns = {"start", "end",    "globalTid", "eventType",
                             "text",  "textId", "domainId",  "endGlobalTid"};
    const auto text_of = [&](const Row& row) {
      return row.Text(4).empty() ? LookUpString(row.Optional(5)) : row.Text(4);
    };
    absl::flat_hash_map<std::pair<uint64_t, int64_t>, std::string> domains;
    // A domain is created before it is used.
    ForEachEvent(
        kNvtx, columns, [&](const Row& row, format::Interval time, format::Records& records) {
          const int64_t type = row.Int64(3);
          std::string& domain = domains[{ProcessKey(row.Int64(2)), row.Int64(6)}];
          if (type == kDomainCreate) domain = std::string(text_of(row));
          if (type != kMark && type != kPushPop && type != kStartEnd) return;
          format::Scope scope{time, LowId(row.Int64(2))};
          if (type != kPushPop) scope.kind = type == kMark ? pb::SCOPE_MARK : pb::SCOPE_RANGE;
          if (type != kMark && !row.Optional(1)) scope.state = pb::SCOPE_OPEN;
          if (row.Int64(7) != row.Int64(2)) scope.end_thread = LowId(row.Int64(7));
          const absl::string_view text = text_of(row);
          const bool is_operator = IsOperatorName(text, row.Int64(6) != 0);
          NameScope(records, scope, text, is_operator ? pb::SITE_OPERATOR : pb::SITE_USER, domain);
          records.scopes.push_back(scope);
        });
  }

  void ReadMemory() {
    ForEachEvent("CUDA_GPU_MEMORY_USAGE_EVENTS",
                 {"start", "", "globalPid", "deviceId", "address", "bytes", "memKind",
                  "memoryOperationType", "correlationId"},
                 [](const Row& row, format::Interval time, format::Records& records) {
                   format::MemoryEvent& event = records.memory.emplace_back();
                   event.time_ns = time.start_ns;
                   event.device = row.Uint32(3);
                   event.address = row.Int64(4);
                   event.bytes = row.Int64(5);
                   event.kind = MemoryKindOf(row.Optional(6));
                   event.action = row.Int64(7) == 0 ? pb::MEMORY_ALLOCATE : pb::MEMORY_FREE;
                   event.correlation = row.Int64(8);
                 });
  }

  void ReadOverheads() {
    for (const auto table : {"PROFILER_OVERHEAD", "CUPTI_ACTIVITY_KIND_OVERHEAD"}) {
      ForEachEvent(
          table, {"start", "end", "globalTid", "nameId"},
          [&](const Row& row, format::Interval time, format::Records& records) {
            records.overheads.push_back(
                {time, records.strings.Intern(LookUpString(row.Optional(3))), LowId(row.Int64(2))});
          });
    }
  }

  void ReadProcesses() {
    database_.ForEachRow("PROCESSES", {"globalPid", "name"}, [&](const Row& row) {
      if (ImportedRecords* imported = FindProcess(row.Int64(0))) {
        imported->state.mutable_process()->set_program(std::string(row.Text(1)));
      }
    });
    database_.ForEachRow("ThreadNames", {"globalTid", "nameId"}, [&](const Row& row) {
      if (ImportedRecords* imported = FindProcess(row.Int64(0))) {
        imported->records.threads.push_back(
            {LowId(row.Int64(0)), imported->records.strings.Intern(LookUpString(row.Optional(1)))});
      }
    });
    database_.ForEachRow("MPI_RANKS", {"globalTid", "rank"}, [&](const Row& row) {
      if (ImportedRecords* imported = FindProcess(row.Int64(0))) {
        imported->state.mutable_process()->set_has_rank(true);
        imported->state.mutable_process()->set_rank(row.Uint32(1));
      }
    });
  }

  // A message is about the whole session, about a process with events, or about another. The others
  // are mostly shells and launchers, on which Nsight Systems warns as a matter of routine.
  void ReadDiagnostics() {
    database_.ForEachRow(
        "DIAGNOSTIC_EVENT", {"globalPid", "severity", "text"}, [&](const Row& row) {
          const Severity severity = row.Int64(1) == kErrorLevel     ? Severity::kError
                                    : row.Int64(1) == kWarningLevel ? Severity::kWarning
                                                                    : Severity::kInfo;
          const uint64_t key = ProcessKey(row.Int64(0));
          Diagnostics& about = processes_.count(key) > 0             ? process_diagnostics_[key]
                               : row.Int64(0) < 0 || LowId(key) == 0 ? session_diagnostics_
                                                                     : other_diagnostics_;
          about.Add(severity, row.Text(2));
        });
  }

  absl::Status NoEventsError() {
    for (const auto& [key, diagnostics] : process_diagnostics_)
      session_diagnostics_.Merge(diagnostics);
    const std::string quote = session_diagnostics_.Explanation();
    return absl::InvalidArgumentError(absl::StrCat(
        "this Nsight Systems export has no CUDA or NVTX events, and so no GPU work; record with ",
        kTraceOption, quote.empty() ? "" : "; Nsight Systems says ", quote));
  }

  absl::StatusOr<std::vector<model::Trace>> Finish(const NsightMachine& machine) {
    if (!database_.status().ok()) return database_.status();
    const bool has_gpu_work = absl::c_any_of(
        processes_, [](const auto& process) { return !process.second.records.operations.empty(); });
    if (!has_gpu_work || other_diagnostics_.TellsOfFailure())
      session_diagnostics_.Merge(other_diagnostics_);
    std::vector<model::Trace> traces;
    for (auto& [key, imported] : processes_) {
      const format::Records& records = imported.records;
      if (records.scopes.empty() && records.calls.empty() && records.operations.empty()) continue;
      machine.Describe(LowId(key), imported);
      Diagnostics& diagnostics = process_diagnostics_[key];
      diagnostics.Merge(session_diagnostics_);
      absl::StatusOr<model::Trace> trace = BuildCheckedTrace(
          std::move(imported), {kTraceOption, diagnostics, has_gpu_work, machine.origin_ns()});
      if (!trace.ok()) return trace.status();
      traces.push_back(*std::move(trace));
    }
    if (traces.empty()) return NoEventsError();
    return traces;
  }

  Database& database_;
  Progress& progress_;
  absl::flat_hash_map<int64_t, std::string> strings_;
  std::map<uint64_t, ImportedRecords> processes_;  // by process key
  std::map<uint64_t, Diagnostics> process_diagnostics_;
  Diagnostics session_diagnostics_, other_diagnostics_;
};

}  // namespace

absl::StatusOr<std::vector<model::Trace>> ImportNsight(Database& database, Progress& progress) {
  if (database.HasTable("StringIds")) return NsightReader(database, progress).Read();
  const std::string schema = database.Schema();
  if (!database.status().ok()) return database.status();
  if (absl::Status refusal = RejectOtherDatabase(schema); !refusal.ok()) return refusal;
  return absl::NotFoundError("it is an SQLite database, but not an export of Nsight Systems");
}

}  // namespace gpuscope::import
