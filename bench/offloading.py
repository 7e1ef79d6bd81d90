"""What the offloading benchmarks share: their programs, shaped links, and a split of the cores."""

import contextlib
import functools
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, FERRY, ROOT, Command, Finished, Report, run, run_reported

TOOLS = BUILD / "lib" / "ferry"

# Round trip in milliseconds, and megabits a second.
LINKS = {"LAN": (1, 1000), "Wi-Fi": (5, 50), "cellular": (50, 10)}


@functools.cache
def module(name: str) -> Path:
    """One of the project's programs, ready-built in the folder $MODULES or else compiled now."""
    if "MODULES" in os.environ:
        return Path(os.environ["MODULES"]) / f"{name}.wasm"
    folders = ("tests/programs", "examples", "bench/programs")
    source = next(path for folder in folders for path in (ROOT / folder).rglob(f"{name}.c"))
    built = BUILD / "bench" / f"{name}.wasm"
    run([FERRY, "cc", source, "-o", built])
    return built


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
    command = [TOOLS / "ferry-shape-link", server.split(":")[1], *LINKS[link]]
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE,
                          text=True) as shaper:
        try:
            assert shaper.stdout is not None
            yield shaper.stdout.readline().split()[-1]
        finally:
            shaper.terminate()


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
