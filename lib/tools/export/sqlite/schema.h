// The tables and views of an SQLite export. docs/reference/formats.md describes each column.
#pragma once

namespace gpuscope::exporter {

// A kernel's name can take kilobytes, so the three long tables hold ids of strings, and views join
// the text back in.
inline constexpr char kSqliteSchema[] = R"sql(
PRAGMA user_version = 1;

CREATE TABLE traces (id INTEGER PRIMARY KEY, file TEXT, program TEXT, host TEXT, pid INTEGER,
  rank INTEGER, world_size INTEGER, capture INTEGER, imported_from TEXT, start_ns INTEGER,
  duration_ns INTEGER, clock_offset_ns INTEGER, clock_uncertainty_ns INTEGER, clock TEXT,
  left_out TEXT, step_name TEXT);
CREATE TABLE unreadable_files (file TEXT, error TEXT);
CREATE TABLE devices (trace INTEGER, device INTEGER, name TEXT, memory_bytes INTEGER);
CREATE TABLE threads (trace INTEGER, thread INTEGER, name TEXT);
CREATE TABLE losses (trace INTEGER, reason TEXT, count INTEGER);
CREATE TABLE arguments (scope INTEGER, name TEXT, value);
CREATE TABLE syncs (trace INTEGER, call INTEGER, kind TEXT, device INTEGER, stream INTEGER,
  start_ns INTEGER, duration_ns INTEGER);
CREATE TABLE memory (trace INTEGER, time_ns INTEGER, device INTEGER, kind TEXT, allocator TEXT,
  change_bytes INTEGER, live_bytes INTEGER, allocation_scope INTEGER);
CREATE TABLE memory_samples (trace INTEGER, time_ns INTEGER, device INTEGER, used_bytes INTEGER,
  device_wide INTEGER);
CREATE TABLE counters (trace INTEGER, time_ns INTEGER, name TEXT, value REAL);
CREATE TABLE steps (id INTEGER PRIMARY KEY, trace INTEGER, scope INTEGER, thread INTEGER,
  phase TEXT, warm_up INTEGER, whole INTEGER, start_ns INTEGER, duration_ns INTEGER);
CREATE TABLE step_arguments (step INTEGER, name TEXT, value TEXT);
CREATE TABLE findings (id INTEGER PRIMARY KEY, trace INTEGER, report_id TEXT, kind TEXT, path TEXT,
  source TEXT, count INTEGER, gain_ns INTEGER, gain_low_ns INTEGER, gain_high_ns INTEGER,
  gain_per_step_ns INTEGER, message TEXT, advice TEXT);
CREATE TABLE finding_traces (finding INTEGER, trace INTEGER);

CREATE TABLE strings (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE scope_rows (id INTEGER PRIMARY KEY, trace INTEGER, parent INTEGER, thread INTEGER,
  name_id INTEGER, path_id INTEGER, kind TEXT, whole INTEGER, start_ns INTEGER,
  duration_ns INTEGER, gpu_ns INTEGER, kernels INTEGER);
CREATE TABLE call_rows (id INTEGER PRIMARY KEY, trace INTEGER, scope INTEGER, thread INTEGER,
  name_id INTEGER, source_id INTEGER, domain TEXT, correlation INTEGER, result INTEGER,
  start_ns INTEGER, duration_ns INTEGER);
CREATE TABLE operation_rows (id INTEGER PRIMARY KEY, trace INTEGER, call INTEGER, name_id INTEGER,
  path_id INTEGER, kind TEXT, device INTEGER, stream INTEGER, correlation INTEGER, graph INTEGER,
  bytes INTEGER, collective TEXT, communicator TEXT, grid TEXT, block TEXT, registers INTEGER,
  shared_bytes INTEGER, start_ns INTEGER, duration_ns INTEGER, step INTEGER);

CREATE VIEW scopes AS
  SELECT r.id, trace, parent, thread, n.text AS name, p.text AS path, kind, whole, start_ns,
    duration_ns, gpu_ns, kernels
  FROM scope_rows r LEFT JOIN strings n ON n.id = name_id LEFT JOIN strings p ON p.id = path_id;
CREATE VIEW calls AS
  SELECT r.id, trace, scope, thread, n.text AS name, s.text AS source, domain, correlation, result,
    start_ns, duration_ns
  FROM call_rows r LEFT JOIN strings n ON n.id = name_id LEFT JOIN strings s ON s.id = source_id;
CREATE VIEW operations AS
  SELECT r.id, trace, call, n.text AS name, p.text AS path, kind, device, stream, correlation, graph,
    bytes, collective, communicator, grid, block, registers, shared_bytes, start_ns, duration_ns,
    step
  FROM operation_rows r
  LEFT JOIN strings n ON n.id = name_id LEFT JOIN strings p ON p.id = path_id;
)sql";

inline constexpr char kSqliteIndexes[] = R"sql(
CREATE INDEX operations_by_call ON operation_rows (call);
CREATE INDEX calls_by_scope ON call_rows (scope);
CREATE INDEX arguments_by_scope ON arguments (scope);
CREATE INDEX arguments_by_step ON step_arguments (step);
)sql";

}  // namespace gpuscope::exporter
