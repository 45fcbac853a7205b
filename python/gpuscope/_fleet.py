"""The ways into gpuscope.tables, which is imported only on use, since it needs pyarrow."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Union

if TYPE_CHECKING:
    import pyarrow

    from .tables import Tables

AnyPath = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]


class TraceError(Exception):
    """The traces could not be read. The message names the file and the cause."""


class IncompleteWarning(UserWarning):
    """A file could not be read, or a trace lost records. The table `traces` says which."""


def load(trace: AnyPath | Iterable[AnyPath], step: str | None = None) -> Tables:
    """Reads what `gpuscope report` reads: a trace or a folder of traces, or several of those.

    The result has the Arrow tables `traces`, `steps`, `scopes`, `kernels` and `findings`.
    `step` names the scope or function that is one step, as `--step` does.
    """
    _require("gpuscope.load", "pyarrow", extra="arrow")
    from .tables import Tables

    paths = [trace] if isinstance(trace, (str, bytes, os.PathLike)) else trace
    return Tables([os.fsdecode(path) for path in paths], step)


def query(folder: AnyPath, sql: str, *, spark: Any = None) -> pyarrow.Table:
    """Runs SQL over a folder that `write_parquet` filled, on DuckDB or in the session `spark`.

    The tables and the shipped queries, such as `slowest_hosts`, are views. The name of one
    alone gives all its rows.
    """
    _require("gpuscope.query", "pyarrow", extra="duckdb" if spark is None else "arrow")
    from .tables import _engines

    if spark is not None:
        return _engines.query_spark(spark, os.fsdecode(folder), sql)
    _require("gpuscope.query", "duckdb", extra="duckdb")
    return _engines.query_duckdb(os.fsdecode(folder), sql)


def _require(caller: str, package: str, extra: str) -> None:
    try:
        importlib.import_module(package)
    except ImportError as error:
        advice = f"install it, or gpuscope's extra [{extra}]"
        raise ImportError(f"{caller} needs {package} ({error}); {advice}", name=package) from error
