"""Writes the tables as Parquet files in Hive's partitions, with one file for each trace."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ._columns import TABLES
from ._database import Database, Source, digest

PARTITIONS = ("release", "date")
UNKNOWN = "unknown"
ROW_GROUP_BYTES = 16 << 20
MAX_NAME_BYTES = 255
# A time before 2005 counts from a boot or from the start of a recording, and not from 1970.
FIRST_DATE_NS = 1_104_537_600 * 10**9


def write(database: Database, folder: Path, release: str) -> None:
    partition = _release_partition(release)
    others = {path.name for name in TABLES for path in (folder / name).glob("release=*")}
    others.discard(partition)
    for source in database.sources():
        place = _place(source.key, source.start_ns)
        stale = [Path(other, place) for other in others]
        if source.error is None:  # an earlier write may have found the file unreadable
            stale.append(partition / _place(digest(source.file), None))
        _write_trace(database, source, folder, partition / place, stale)


def _release_partition(release: str) -> str:
    if not isinstance(release, str):
        raise TypeError(f"the release must be text, not {type(release).__name__}")
    if release.upper() in ("", "NULL", "__HIVE_DEFAULT_PARTITION__"):
        raise ValueError(f"the release cannot be {release!r}, which engines read as null")
    # Spark decodes each %XX as one character, so only ASCII may be written that way.
    name = "release=" + re.sub(r"[^\w.\x80-\U0010ffff-]", lambda m: f"%{ord(m[0]):02X}", release)
    try:
        size_bytes = len(name.encode())
    except UnicodeError:
        raise ValueError(f"the release {release!r} is not valid Unicode") from None
    if size_bytes > MAX_NAME_BYTES:
        raise ValueError(f"the release is too long for the name of a folder: {release!r}")
    return os.fsdecode(name.encode())


def _place(key: str, start_ns: int | None) -> Path:
    date = UNKNOWN
    if start_ns is not None and start_ns >= FIRST_DATE_NS:
        date = datetime.fromtimestamp(start_ns // 10**9, timezone.utc).date().isoformat()
    return Path(f"date={date}", f"{key}.parquet")


def _write_trace(
    database: Database, source: Source, folder: Path, place: Path, stale: list[Path]
) -> None:
    """`place` and `stale` are within each table's folder. Nothing shows until all is written."""
    # Engines pass over a name that starts with a dot.
    draft = place.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        for name, table in TABLES.items():
            _write_file(folder / name / draft, table.schema, database.batches(table, source))
        for old in stale:
            for name in reversed(TABLES):
                (folder / name / old).unlink(missing_ok=True)
        for name in TABLES:
            os.replace(folder / name / draft, folder / name / place)
    except BaseException:
        for name in TABLES:
            if (folder / name / draft).exists():
                (folder / name / draft).unlink()
        raise


def _write_file(path: Path, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        with pq.ParquetWriter(file, schema, compression="zstd") as writer:
            while _write_row_group(writer, batches):
                pass
        file.flush()
        os.fsync(file.fileno())  # or a power cut could leave an empty file under the final name


def _write_row_group(writer: pq.ParquetWriter, batches: Iterator[pa.RecordBatch]) -> bool:
    """Returns whether there may be more batches."""
    group, size_bytes = [], 0
    while size_bytes < ROW_GROUP_BYTES and (batch := next(batches, None)) is not None:
        group.append(batch)
        size_bytes += batch.nbytes
    if group:
        writer.write_table(pa.Table.from_batches(group))
    return size_bytes >= ROW_GROUP_BYTES
