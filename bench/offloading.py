"""What the offloading benchmarks share: their programs, shaped links, and a split of the cores."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

from harness import (BUILD, FERRY, ROOT, Command, Finished, Report, next_address, run, run_reported,
                     serve, started)

TOOLS = BUILD / "lib" / "ferry"

# Round trip in milliseconds, and megabits a second.
LINKS = {"LAN": (1, 1000), "Wi-Fi": (5, 50), "cellular": (50, 10)}


def source(name: str) -> Path:
    for folder in ("tests/programs", "examples", "bench/programs"):
        for path in (ROOT / folder).rglob(f"{name}.c"):
            return path
    raise SystemExit(f"the project has no program {name}.c")


def built(name: str) -> Path:
    (BUILD / "bench").mkdir(exist_ok=True)
    return BUILD / "bench" / name


@functools.cache
def module(name: str) -> Path:
    """One of the project's programs, ready-built in the folder $MODULES or else compiled now."""
    if "MODULES" in os.environ:
        return Path(os.environ["MODULES"]) / f"{name}.wasm"
    run([FERRY, "cc", source(name), "-o", built(f"{name}.wasm")])
    return built(f"{name}.wasm")


@functools.cache
def native(name: str) -> Path:
    """gcc's build of the same, which also says what the right output is."""
    run(["gcc", "-O2", "-fopenmp", "-ffp-contract=off", source(name), "-o", built(name), "-lm"])
    return built(name)


def cpu_server(*flags: str | int,
               state: Path | None = None) -> contextlib.AbstractContextManager[str]:
    """A quiet server that leaves any GPU alone. FERRY_CC names its C compiler."""
    return serve("--place", "cpu", "--log", "error", *flags, state=state)


def offloaded(server: str, name: str, arguments: Command = (),
              flags: Command = ()) -> tuple[Finished, Report]:
    """A run in which every candidate's calls must complete on the server."""
    done, report = run_reported(["--server", server, "--offload", "always", *flags], module(name),
                                arguments)
    report.require_offloaded()
    return done, report


def wire_bytes(report: Report) -> int:
    """Both ways, with the greeting."""
    return int(report.content["bytes_sent"] + report.content["bytes_received"])


@contextlib.contextmanager
def shaped(server: str, link: str) -> Iterator[str]:
    """An address that leads to the server over a simulated link."""
    with started([TOOLS / "ferry-shape-link", server.split(":")[1], *LINKS[link]]) as shaper:
        yield next_address(shaper)


@contextlib.contextmanager
def on_cores_of(side: str) -> Iterator[None]:
    """Processes started within run on the "device" (at most four cores) or on the "server"."""
    own = os.sched_getaffinity(0)
    cores = sorted(own)
    split = min(4, len(cores) // 2)
    os.sched_setaffinity(0, (cores[:split] if side == "device" else cores[split:]) or cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, own)
