"""The columns of each table, and where they are in an SQLite export.

docs/reference/python.md describes them.
"""

from __future__ import annotations

from typing import NamedTuple

import pyarrow as pa

TEXT, INTEGER, BOOLEAN = pa.string(), pa.int64(), pa.bool_()


class Column(NamedTuple):
    name: str
    type: pa.DataType
    sql: str = ""  # by default, the row's column of that name. A map or a list is given as JSON


class Table:
    """`source` has the alias `r`, and the row's entry in `sources` has the alias `s`."""

    def __init__(self, source: str, *columns: Column) -> None:
        columns = (
            Column("trace", TEXT, "s.key"),
            Column("host", TEXT, "s.host"),
            Column("program", TEXT, "s.program"),
            *columns,
        )
        self.schema = pa.schema([(column.name, column.type) for column in columns])
        values = ", ".join(column.sql or f"r.{column.name}" for column in columns)
        self.select = f"SELECT {values} FROM {source}"


def _arguments(table: str, owner: str) -> Column:
    pairs = "json_group_object(a.name, coalesce(CAST(a.value AS TEXT), 'nan'))"  # NaN is NULL there
    return Column(
        "arguments", pa.map_(TEXT, TEXT), f"(SELECT {pairs} FROM {table} a WHERE a.{owner} = r.id)"
    )


# The export numbers rows across all its traces, and moves traces onto one clock. Both are undone,
# so that a trace has the same rows whatever is loaded with it.
_START = Column("start_ns", INTEGER, "r.start_ns - s.clock_offset_ns")
_DURATION = Column("duration_ns", INTEGER)
# The export gives a folder's unreadable files to its first trace. Here they have their own rows.
_LOSSES = "FROM losses l WHERE l.trace = r.id AND l.reason != 'unreadable_file'"

TABLES = {
    "steps": Table(
        "sources s CROSS JOIN steps r ON r.trace = s.id",
        Column("step", INTEGER, "r.id - s.first_step"),
        Column("name", TEXT, "s.step_name"),
        Column("phase", TEXT),
        Column("warm_up", BOOLEAN),
        Column("whole", BOOLEAN),
        Column("scope", INTEGER, "r.scope - s.first_scope"),
        Column("thread", INTEGER),
        _START,
        _DURATION,
        _arguments("step_arguments", "step"),
    ),
    "scopes": Table(
        "sources s CROSS JOIN scopes r ON r.trace = s.id",
        Column("scope", INTEGER, "r.id - s.first_scope"),
        Column("parent", INTEGER, "r.parent - s.first_scope"),
        Column("name", TEXT),
        Column("path", TEXT),
        Column("kind", TEXT),
        Column("whole", BOOLEAN),
        Column("thread", INTEGER),
        _START,
        _DURATION,
        Column("gpu_ns", INTEGER),
        Column("kernels", INTEGER),
        _arguments("arguments", "scope"),
    ),
    "kernels": Table(
        "sources s CROSS JOIN operations r ON r.trace = s.id AND r.kind = 'kernel' "
        "LEFT JOIN call_rows c ON c.id = r.call",
        Column("name", TEXT),
        Column("path", TEXT),
        Column("step", INTEGER, "r.step - s.first_step"),
        Column("scope", INTEGER, "c.scope - s.first_scope"),
        Column("device", INTEGER),
        Column("stream", INTEGER),
        Column("graph", INTEGER),
        Column("collective", TEXT),
        Column("grid", TEXT),
        Column("block", TEXT),
        Column("registers", INTEGER),
        Column("shared_bytes", INTEGER),
        _START,
        _DURATION,
    ),
    "findings": Table(
        "sources s CROSS JOIN findings r ON r.trace = s.id",
        Column("id", TEXT, "r.report_id"),
        Column("kind", TEXT),
        Column("path", TEXT),
        Column("source", TEXT),
        Column("count", INTEGER),
        Column("gain_ns", INTEGER),
        Column("gain_low_ns", INTEGER),
        Column("gain_high_ns", INTEGER),
        Column("gain_per_step_ns", INTEGER),
        Column("message", TEXT),
        Column("advice", TEXT),
        Column(
            "other_traces",
            pa.list_(TEXT),
            "(SELECT json_group_array(o.key) FROM finding_traces f "
            "JOIN sources o ON o.id = f.trace WHERE f.finding = r.id)",
        ),
    ),
    # Last, so that a trace which is listed in a Parquet folder has all its other files there.
    "traces": Table(
        "sources s LEFT JOIN traces r ON r.id = s.id",
        Column("file", TEXT, "s.file"),
        Column("pid", INTEGER),
        Column("rank", INTEGER),
        Column("world_size", INTEGER),
        Column("capture", INTEGER),
        Column("imported_from", TEXT),
        _START,
        _DURATION,
        Column("complete", BOOLEAN, "s.complete"),
        Column(
            "losses",
            pa.map_(TEXT, INTEGER),
            "CASE WHEN s.error IS NOT NULL THEN json_object('unreadable_file', 1) "
            f"ELSE (SELECT json_group_object(l.reason, l.count) {_LOSSES}) END",
        ),
        Column("left_out", TEXT),
        Column("error", TEXT, "s.error"),
    ),
}
