"""Reports as plain data. The command makes them, so they are the same as its own."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Iterable
from typing import Any, Literal, TypedDict, cast

from rooftrace._errors import Error
from rooftrace._files import command_path

Facet = Literal["shape", "phase", "gpu", "rank", "none"]
Path = str | os.PathLike[str]


class Bytes(TypedDict):
    """Traffic at each level; `memory` is beyond L2."""

    memory: int | None
    l2: int | None
    l1: int | None
    lds: int | None


class _Facets(TypedDict, total=False):
    shape: str
    phase: str
    gpu: int
    rank: int | None
    process: str


class Row(_Facets):
    """The main fields of a kernel or an op. `None` is unknown."""

    name: str
    calls: int
    dispatches: int
    duration_ns: int
    time_share: float | None
    per_call_ns: float | None
    flops: int | None
    bytes: Bytes
    flops_basis: dict[str, Any]
    bytes_basis: dict[str, dict[str, Any]]
    intensity: float | None
    flops_per_s: float | None
    bytes_per_s: float | None
    bound: Literal["memory", "compute"] | None
    roof_ns: int | None
    roof_share: float | None
    headroom_ns: int | None
    headroom_is_upper_bound: bool
    above_roof: bool
    slowest_rank: dict[str, Any] | None


class Report(TypedDict):
    """The main fields of `rooftrace report --format json`."""

    schema: int
    run: str
    complete: bool
    simulated: bool
    lost: int
    dispatches: int
    duration_ns: int
    unattributed: int
    warnings: list[str]
    notes: list[str]
    processes: list[dict[str, Any]]
    gpus: list[dict[str, Any]]
    phases: list[dict[str, Any]]
    copies: list[dict[str, Any]]
    kernels: list[Row]
    ops: list[Row]


class ReportOptions(TypedDict, total=False):
    """The options of `report`."""

    run: str | None
    split: Facet | Iterable[Facet]
    name: str | Iterable[str]
    phase: str | Iterable[str]
    gpu: int | Iterable[int]
    ceilings: Path | None


def report(
    *paths: Path,
    run: str | None = None,
    split: Facet | Iterable[Facet] = (),
    name: str | Iterable[str] = (),
    phase: str | Iterable[str] = (),
    gpu: int | Iterable[int] = (),
    ceilings: Path | None = None,
) -> Report:
    """Reads traces, or another profiler's output. The options are those of `rooftrace report`."""
    if not paths:
        raise TypeError("report() needs the path of a trace or a folder")
    options = {"run": run, "split": split, "name": name, "phase": phase, "gpu": gpu}
    arguments = [os.fspath(command_path()), "report", "--format=json"]
    for option, given in options.items():
        values = [given] if isinstance(given, (str, int)) else given or []
        arguments += [f"--{option}={value}" for value in values]
    if ceilings is not None:
        arguments.append(f"--ceilings={os.fspath(ceilings)}")
    arguments += ["--", *(os.fspath(path) for path in paths)]

    done = subprocess.run(arguments, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    lines = done.stderr.decode(errors="replace").splitlines()
    messages = [line.removeprefix("rooftrace: ").removeprefix("error: ") for line in lines]
    if done.returncode != 0:
        raise Error("\n".join(messages) or f"rooftrace report ended with {done.returncode}")
    found = cast(Report, json.loads(done.stdout))
    found["notes"] += messages
    return found
