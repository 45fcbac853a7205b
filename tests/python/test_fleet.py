"""The shipped queries over 200 traces, on DuckDB and on Spark, against `gpuscope report`."""

import functools
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import BUILD, PROGRAMS, Run, gpuscope, nearest_rank, python

from gpuscope import IncompleteWarning, load, query

# An engine that guessed types would take both for the number 1.1.
ATTEND_NS = {"1.1": 400_000, "1.10": 600_000}
HOSTS = [*(f"node{n}" for n in range(5)), "007", "..", "a/b=c", "'; DROP TABLE steps; --", "nœud"]
SLOW_HOST, SLOWNESS = "node3", 20
CAPTURES, STEPS = 10, 16


def report(*arguments):
    return json.loads(gpuscope("report", "--json", *arguments))


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Has RELEASE/traces for each release, and all their rows in `tables`."""
    folder = tmp_path_factory.mktemp("fleet")

    def record(release, host):
        slowness = SLOWNESS if host == SLOW_HOST else 1
        numbers = [HOSTS.index(host), CAPTURES, STEPS, ATTEND_NS[release], slowness]
        command = [python(), PROGRAMS / "fleet_host.py", *map(str, numbers)]
        settings = {"GPUSCOPE": "manual", "GPUSCOPE_FORMAT": "pb"}
        Run(folder / release, command, 0, settings | {"SLURM_PROCID": 0, "SLURMD_NODENAME": host})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(record, *zip(*((r, h) for h in HOSTS for r in ATTEND_NS), strict=True)))
    load(folder / "1.1/traces").write_parquet(folder / "tables", release="1.1")
    (folder / "1.10/traces/broken.gpuscope.pb").write_text("not a trace")
    with pytest.warns(IncompleteWarning, match="unreadable files: 1, such as .*broken"):
        load(folder / "1.10/traces").write_parquet(folder / "tables", release="1.10")
    return folder


@pytest.fixture(scope="module")
def reports(fleet):
    return {release: report(fleet / release / "traces", "--by", "batch") for release in ATTEND_NS}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A master and two workers on loopback, each of which starts an executor in its own process."""
    import pyspark
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("cluster")
    # Workers write under SPARK_HOME.
    for part in ("bin", "jars"):
        (folder / part).symlink_to(Path(pyspark.__file__).with_name(part))
    (folder / "events").mkdir()
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.sql.shuffle.partitions": "4",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": str(folder / "events"),
        "spark.eventLog.compress": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(folder))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        builder = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings)
        with builder.getOrCreate() as session:
            yield session
    readers = set()
    for log in (folder / "events").rglob("events_*"):
        for event in map(json.loads, log.read_text().splitlines()):
            if event.get("Task Metrics", {}).get("Input Metrics", {}).get("Records Read"):
                readers.add(event["Task Info"]["Executor ID"])
    assert len(readers - {"driver"}) >= 2, "several executors must have read the rows"


@pytest.fixture(scope="module", params=["duckdb", "spark"])
def engine(request):
    spark = request.getfixturevalue("cluster") if request.param == "spark" else None
    return lambda folder, sql: query(folder, sql, spark=spark).to_pylist()


@pytest.fixture(scope="module")
def ask(engine, fleet):
    return functools.cache(functools.partial(engine, fleet / "tables"))


@pytest.fixture(scope="module")
def steps(fleet):
    """The whole steps after warm-up, read with no engine."""
    return [
        step | dict(step["arguments"]) | {"release": release}
        for release in ATTEND_NS
        for step in load((fleet / release / "traces").glob("python.*")).steps.to_pylist()
        if step["whole"] and not step["warm_up"]
    ]


def check_percentiles(row, steps):
    times_ns = [step["duration_ns"] for step in steps]
    assert (row["p50_ns"], row["p99_ns"]) == (
        nearest_rank(times_ns, 50),
        nearest_rank(times_ns, 99),
    )


def test_every_trace_is_there_and_so_is_the_unreadable_file(ask, reports):
    rows = ask("SELECT release, file, host, pid, start_ns, complete, error FROM traces")
    (broken,) = [row for row in rows if not row["complete"]]
    assert reports["1.10"]["unreadable_files"] == [{key: broken[key] for key in ("file", "error")}]
    keys = ("file", "host", "pid", "start_ns")
    expected = [
        (release, *(process[key] for key in keys), True, None)
        for release, figures in reports.items()
        for process in figures["processes"]
    ]
    assert len(expected) == 200
    assert sorted(tuple(row.values()) for row in rows if row is not broken) == sorted(expected)


def test_slowest_hosts(ask, reports, steps):
    *rows, unreadable = ask("slowest_hosts")
    assert [row["host"] for row in rows[:2]] == [SLOW_HOST] * 2
    assert (unreadable["host"], unreadable["steps"], unreadable["incomplete_traces"]) == (
        None,
        0,
        1,
    )
    assert sorted(row["host"] for row in rows) == sorted(HOSTS * 2)
    for row in rows:
        summaries = [
            p["steps"] for p in reports[row["release"]]["processes"] if p["host"] == row["host"]
        ]
        assert (row["traces"], row["incomplete_traces"]) == (CAPTURES, 0)
        assert row["steps"] == sum(each["count"] - each["warm_up"] for each in summaries)
        assert row["total_ns"] == sum(
            phase["total_ns"] for each in summaries for phase in each["phases"]
        )
        check_percentiles(
            row, [s for s in steps if (s["release"], s["host"]) == (row["release"], row["host"])]
        )


def test_kernel_across_releases(ask, reports):
    rows = ask("kernel_across_releases")
    for release, figures in reports.items():
        own = [row for row in rows if row["release"] == release]
        assert sorted((r["name"], r["runs"], r["total_ns"], r["max_ns"]) for r in own) == sorted(
            (k["name"], k["count"], k["total_ns"], k["max_ns"]) for k in figures["kernels"]
        )
        assert sum(row["total_ns"] for row in own) == figures["kernel_sum_ns"]
        assert sum(row["runs"] for row in own) == 2 * len(HOSTS) * CAPTURES * STEPS
    means = ask("SELECT release, mean_ns FROM kernel_across_releases WHERE name LIKE '%attend'")
    mean_slowness = (len(HOSTS) - 1 + SLOWNESS) / len(HOSTS)
    assert {row["release"]: row["mean_ns"] for row in means} == pytest.approx(
        {release: time_ns * mean_slowness for release, time_ns in ATTEND_NS.items()}
    )


def test_p99_by_batch(ask, reports, steps):
    rows = ask("p99_by_batch")
    assert [(row["release"], row["batch"]) for row in rows] == [
        (release, batch) for release in ATTEND_NS for batch in ("1", "2", "4", "16")
    ]
    for row in rows:
        own = [
            step
            for step in steps
            if (step["release"], step["batch"]) == (row["release"], row["batch"])
        ]
        assert row["steps"] == len(own) > 100  # or the 99th percentile is just the longest
        check_percentiles(row, own)
        groups = reports[row["release"]]["by"]["groups"]
        (group,) = [group for group in groups if group["value"] == row["batch"]]
        assert row["steps"] == group["count"]
        assert (row["p50_ns"], row["p99_ns"]) == (group["p50_ns"], group["p99_ns"])
    for release, figures in reports.items():
        assert sum(row["steps"] for row in rows if row["release"] == release) == sum(
            process["steps"]["count"] - process["steps"]["warm_up"]
            for process in figures["processes"]
        )


def test_totals_of_scopes(ask, reports):
    rows = ask(
        """SELECT release, path, count(*) AS runs, sum(duration_ns) AS host_ns,
           sum(gpu_ns) AS gpu_ns, sum(kernels) AS kernels FROM scopes GROUP BY release, path"""
    )
    assert sorted(tuple(row.values()) for row in rows) == sorted(
        (release, *(scope[key] for key in ("path", "count", "host_ns", "gpu_ns", "kernels")))
        for release, figures in reports.items()
        for scope in figures["scopes"]
    )


def test_findings_merge_into_those_of_the_report(ask, reports):
    rows = ask(
        """SELECT release, id, count(*) AS traces, max(gain_ns) AS gain_ns
           FROM findings GROUP BY release, id"""
    )
    assert rows
    assert sorted(tuple(row.values()) for row in rows) == sorted(
        (release, finding["id"], 1 + len(finding["other_processes"]), finding["gain_ns"])
        for release, figures in reports.items()
        for finding in figures["findings"]
        if " is the odd one: " not in finding["message"]
    )


def test_the_report_names_the_slow_host_once(reports):
    for figures in reports.values():
        messages = [finding["message"] for finding in figures["findings"]]
        assert sum(f"on {SLOW_HOST}) is the odd one: " in message for message in messages) == 1


def test_any_label_of_a_release_comes_back(engine, fleet, tmp_path):
    labels = ["..", "../../up", "a/b=c", "50%25 +x", "it's *[a]?", "été\t\n\\", "2027-01-02", "007"]
    for label, trace in zip(labels, sorted((fleet / "1.1/traces").iterdir()), strict=False):
        load(trace).write_parquet(tmp_path / "tables", release=label)
    assert os.listdir(tmp_path) == ["tables"]
    rows = engine(tmp_path / "tables", "SELECT release FROM traces")
    assert sorted(row["release"] for row in rows) == sorted(labels)


def test_the_queries_of_the_guide_give_rows(ask):
    guide = (BUILD.parent / "docs/guides/fleet-queries.md").read_text()
    queries = re.findall(r"^```sql\n(.*?)^```", guide, re.M | re.S)
    assert queries
    for sql in queries:
        assert ask(sql), sql
