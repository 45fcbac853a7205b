"""Reads the SQLite export of some traces as Arrow batches."""

from __future__ import annotations

import hashlib
import json
import sqlite3
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from .._fleet import TraceError
from ._columns import Table
from ._export import export

# Few, since a kernel's name can take 32 KiB.
BATCH_ROWS = 1024

# `sources` has a row for each trace, and then one for each file that could not be read.
#
# A trace's key must outlast a new name for its file, and a file that is still growing. Other
# profilers may give no host and no date, so the key of their traces covers some content too.
_ADD_SOURCES = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE INDEX steps_by_trace ON steps (trace);
CREATE INDEX scopes_by_trace ON scope_rows (trace);
CREATE INDEX operations_by_trace ON operation_rows (trace);
CREATE INDEX findings_by_trace ON findings (trace);
CREATE INDEX losses_by_trace ON losses (trace);
CREATE INDEX traces_by_finding ON finding_traces (finding);

CREATE TABLE sources (id INTEGER PRIMARY KEY, key TEXT, file TEXT, error TEXT, complete INTEGER,
  host TEXT, program TEXT, step_name TEXT, start_ns INTEGER, clock_offset_ns INTEGER,
  first_step INTEGER, first_scope INTEGER);

INSERT INTO sources
SELECT id,
  digest(host, program, pid, rank, capture, start_ns - clock_offset_ns,
    CASE WHEN imported_from IS NOT NULL THEN
      (SELECT digest(t.duration_ns, count(*), total(o.duration_ns))
       FROM operation_rows o WHERE o.trace = t.id) END),
  file, NULL,
  NOT EXISTS (SELECT 1 FROM losses WHERE trace = t.id AND reason != 'unreadable_file'),
  host, nullif(program, ''), step_name, start_ns - clock_offset_ns, clock_offset_ns,
  (SELECT min(id) FROM steps WHERE trace = t.id),
  (SELECT min(id) FROM scope_rows WHERE trace = t.id)
FROM traces t;

INSERT INTO sources (key, file, error, complete)
SELECT digest(file), file, error, 0 FROM unreadable_files;

-- The report counts each copy of a trace that it is given.
CREATE TABLE copies (id INTEGER PRIMARY KEY, number INTEGER);
INSERT INTO copies SELECT id, row_number() OVER (PARTITION BY key ORDER BY id) FROM sources;
UPDATE sources SET key = key || '-' || (SELECT number FROM copies WHERE id = sources.id)
WHERE id IN (SELECT id FROM copies WHERE number > 1);
"""


class Source(NamedTuple):
    id: int
    key: str
    file: str
    error: str | None
    start_ns: int | None


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:24]


class Database:
    def __init__(self, paths: list[str], step: str | None) -> None:
        # The file loses its name once it is open, so no way of ending leaves it behind.
        with tempfile.TemporaryDirectory(prefix="gpuscope-") as folder:
            file = Path(folder, "traces.sqlite")
            export(paths, step, file)
            # An engine may read a stream of batches on a thread of its own.
            self._connection = sqlite3.connect(file, check_same_thread=False)
            weakref.finalize(self, self._connection.close)
            self._connection.create_function("digest", -1, digest)
            try:
                self._connection.executescript(_ADD_SOURCES)
            except sqlite3.Error as error:
                raise TraceError(f"cannot index the rows in {folder}: {error}") from error

    def sources(self) -> Iterator[Source]:
        for row in self._connection.execute(f"SELECT {', '.join(Source._fields)} FROM sources"):
            yield Source(*row)

    def describe_gaps(self) -> str:
        """Says what is missing from the rows, if anything is."""
        unreadable = "count(*), min(file || ': ' || error) FROM sources WHERE error IS NOT NULL"
        lossy = (
            "count(DISTINCT id), min(file || ': ' || reason) "
            "FROM sources JOIN losses ON trace = id WHERE reason != 'unreadable_file'"
        )
        gaps = []
        for what, sql in (("unreadable files", unreadable), ("traces with losses", lossy)):
            count, example = self._connection.execute(f"SELECT {sql}").fetchone()
            if count > 0:
                gaps.append(f"{what}: {count}, such as {example}")
        return "; ".join(gaps)

    def batches(self, table: Table, source: Source | None = None) -> Iterator[pa.RecordBatch]:
        only = "" if source is None else f"WHERE s.id = {source.id}"
        rows = self._connection.execute(f"{table.select} {only} ORDER BY s.id, r.id")
        while batch := rows.fetchmany(BATCH_ROWS):
            arrays = list(map(_array, zip(*batch), table.schema.types))
            yield pa.RecordBatch.from_arrays(arrays, schema=table.schema)


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if pa.types.is_boolean(kind):
        values = [bool(value) for value in values]
    elif pa.types.is_map(kind):
        values = [list(json.loads(value).items()) for value in values]
    elif pa.types.is_list(kind):
        values = [json.loads(value) for value in values]
    return pa.array(values, kind)
