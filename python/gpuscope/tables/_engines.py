"""Gives DuckDB or Spark the tables of a Parquet folder and the shipped queries, as views."""

from __future__ import annotations

import glob
import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from ._columns import TABLES
from ._parquet import PARTITIONS

QUERIES = {path.stem: path for path in sorted(Path(__file__).with_name("queries").glob("*.sql"))}


def query_duckdb(folder: str, sql: str) -> pa.Table:
    import duckdb

    folder = os.path.abspath(folder)
    if not any(Path(folder, "traces").glob("*/*/*.parquet")):
        raise FileNotFoundError(f"{folder}: it has no tables; write_parquet makes them")
    # Left to guess, an engine takes the release 1.10 for the number 1.1.
    types = ", ".join(f"'{name}': VARCHAR" for name in PARTITIONS)
    with duckdb.connect() as engine:
        for name in TABLES:
            files = f"{glob.escape(folder)}/{name}/*/*/*.parquet".replace("'", "''")
            rows = f"read_parquet('{files}', hive_partitioning = true, hive_types = {{{types}}})"
            engine.execute(f"CREATE VIEW {name} AS SELECT * FROM {rows}")
        for name, path in QUERIES.items():
            engine.execute(f"CREATE VIEW {name} AS {path.read_text()}")
        result = engine.sql(_statement(sql))  # None for a statement such as COPY
        return pa.table({}) if result is None else result.to_arrow_table()


def query_spark(spark: Any, folder: str, sql: str) -> pa.Table:
    guess_types = "spark.sql.sources.partitionColumnTypeInference.enabled"
    before = spark.conf.get(guess_types)
    spark.conf.set(guess_types, "false")
    try:
        for name in TABLES:
            spark.read.parquet(f"{folder}/{name}").createOrReplaceTempView(name)
    finally:
        spark.conf.set(guess_types, before)
    for name, path in QUERIES.items():
        spark.sql(path.read_text()).createOrReplaceTempView(name)
    return spark.sql(_statement(sql)).toArrow()


def _statement(sql: str) -> str:
    if sql in QUERIES:
        return QUERIES[sql].read_text()  # a view need not keep its order
    if sql in TABLES:
        return f"SELECT * FROM {sql}"
    if sql.isidentifier():
        raise ValueError(f"no query is named {sql}; there are {', '.join([*QUERIES, *TABLES])}")
    return sql
