"""What gpuscope.load returns: the rows of traces, as Arrow tables or as Parquet files."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa

from .._fleet import AnyPath, IncompleteWarning
from . import _parquet
from ._columns import TABLES
from ._database import Database

__all__ = ["Tables"]


class Tables(Mapping[str, pa.Table]):
    """The rows stay in a temporary file, and a table is brought into memory on its first use."""

    def __init__(self, paths: list[str], step: str | None) -> None:
        self._database = Database(paths, step)
        self._in_memory: dict[str, pa.Table] = {}
        if gaps := self._database.describe_gaps():
            warnings.warn(gaps, IncompleteWarning, stacklevel=3)

    def __getitem__(self, name: str) -> pa.Table:
        if name not in self._in_memory:
            self._in_memory[name] = self.batches(name).read_all()
        return self._in_memory[name]

    def __contains__(self, name: object) -> bool:
        return name in TABLES  # Mapping's own would read the table

    def __iter__(self) -> Iterator[str]:
        return iter(TABLES)

    def __len__(self) -> int:
        return len(TABLES)

    def __repr__(self) -> str:
        return f"<gpuscope tables: {', '.join(self)}>"

    @property
    def traces(self) -> pa.Table:
        return self["traces"]

    @property
    def steps(self) -> pa.Table:
        return self["steps"]

    @property
    def scopes(self) -> pa.Table:
        return self["scopes"]

    @property
    def kernels(self) -> pa.Table:
        return self["kernels"]

    @property
    def findings(self) -> pa.Table:
        return self["findings"]

    def batches(self, name: str) -> pa.RecordBatchReader:
        """Streams a table that may not fit in memory."""
        if name not in TABLES:
            raise KeyError(f"no table is named {name!r}; there are {', '.join(TABLES)}")
        table = TABLES[name]
        return pa.RecordBatchReader.from_batches(table.schema, self._database.batches(table))

    def write_parquet(self, folder: AnyPath, release: str = _parquet.UNKNOWN) -> None:
        """Streams the tables into FOLDER/TABLE/release=RELEASE/date=DATE/TRACE.parquet.

        A trace that is in the folder already is replaced, even under another release.
        """
        _parquet.write(self._database, Path(os.fsdecode(folder)), release)
