"""What the benchmarks share: how a figure is printed, and how a wrong output ends the run."""

import os
from pathlib import Path


def real_trace(name: str) -> Path | None:
    """A file in GPUSCOPE_TEST_TRACES, if that is set."""
    folder = os.environ.get("GPUSCOPE_TEST_TRACES")
    return Path(folder, name) if folder else None


def real_case(name: str) -> Path | None:
    """A file in GPUSCOPE_TEST_CASES, if that is set."""
    folder = os.environ.get("GPUSCOPE_TEST_CASES")
    return Path(folder, name) if folder else None


def show(
    what: str,
    value: float,
    unit: str,
    *,
    at_most: float | None = None,
    at_least: float | None = None,
) -> bool:
    """Prints one row, and returns whether it meets its target."""
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    targets = [("at most", at_most), ("at least", at_least)]
    target = ", ".join(f"{word} {limit:,}" for word, limit in targets if limit is not None)
    verdict = f"{'met' if met else 'MISSED'}: {target}" if target else ""
    number = f"{value:,.0f}" if value >= 100 or value == round(value) else f"{value:#.3g}"
    print(f"{what:<52}{number:>11} {unit:<22}{verdict}".rstrip(), flush=True)
    return met


def skip(what: str) -> None:
    print(f"{what:<52}    skipped: it needs the real traces in GPUSCOPE_TEST_TRACES", flush=True)


def require(what: str, found: object, expected: object) -> None:
    """A fast run with a wrong output is no result."""
    if found != expected:
        raise SystemExit(f"wrong output: {what} is {found}, not {expected}")
