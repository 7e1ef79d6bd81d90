"""What the benchmarks share: running and timing commands, a server, reports and tables."""

import contextlib
import json
import os
import resource
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()
FERRY = BUILD / "bin" / "ferry"

# Whatever a benchmark starts is interpreted, unless the benchmark itself names another tier.
os.environ["FERRY_TIER"] = "interpreter"

Command = Sequence[str | int | Path]
Process = subprocess.Popen[str]
Key = TypeVar("Key")
Sample = TypeVar("Sample")


@dataclass(frozen=True)
class Finished:
    out: str
    err: str
    seconds: float
    cpu_seconds: float


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command: Command, env: Mapping[str, str] | None = None, timeout: float = 600,
        cwd: Path | None = None) -> Finished:
    """Runs a command with `env` added to the environment. Ends the benchmark if it fails."""
    words = [str(word) for word in command]
    before = children_cpu_seconds()
    start = time.perf_counter()
    try:
        done = subprocess.run(words, env={**os.environ, **(env or {})}, timeout=timeout, cwd=cwd,
                              stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              errors="replace")
    except OSError as error:
        raise SystemExit(f"cannot run {words[0]}: {error.strerror}") from error
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise SystemExit(f"{shlex.join(words)} ended with status {done.returncode}:\n{done.stderr}")
    return Finished(done.stdout, done.stderr, seconds, children_cpu_seconds() - before)


def interleave(cases: Mapping[Key, Callable[[], Sample]], repeats: int) -> dict[Key, list[Sample]]:
    """Takes the cases in turn, so that a change in the machine's load falls on all alike."""
    samples: dict[Key, list[Sample]] = {key: [] for key in cases}
    for _ in range(repeats):
        for key, case in cases.items():
            samples[key].append(case())
    return samples


def medians(cases: Mapping[Key, Callable[[], float]], repeats: int) -> dict[Key, float]:
    return {key: statistics.median(values) for key, values in interleave(cases, repeats).items()}


def geometric_mean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(values)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Markdown, with floats to three significant digits or to the unit."""
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:.0f}" if abs(cell) >= 100 else f"{cell:#.3g}"
        return str(cell)

    cells = [list(header)] + [[text(cell) for cell in row] for row in rows]
    widths = [max(3, *(len(cell) for cell in column)) for column in zip(*cells)]
    cells.insert(1, ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]])
    return "\n".join(
        "| " + " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) + " |"
        for row in cells)


@contextlib.contextmanager
def started(command: Command, **options: Any) -> Iterator[Process]:
    """Runs a command meanwhile. Its output is a pipe, unless the options for Popen say not."""
    words = [str(word) for word in command]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
    try:
        process = subprocess.Popen(words, text=True, **options)
    except OSError as error:
        raise SystemExit(f"cannot run {words[0]}: {error.strerror}") from error
    with process:
        try:
            yield process
        finally:
            process.terminate()


def next_address(process: Process) -> str:
    """The HOST:PORT that ends a server's next line."""
    assert process.stdout is not None
    line: str = process.stdout.readline()
    if not line:
        raise SystemExit(f"{process.args!r} did not start")
    return line.split()[-1]


@contextlib.contextmanager
def serve(*flags: str | int | Path, state: Path | None = None) -> Iterator[str]:
    """Runs `ferry serve` on loopback, by default with an empty state, and gives its HOST:PORT."""
    with tempfile.TemporaryDirectory() as empty, started(
            [FERRY, "serve", "--listen", "127.0.0.1:0", "--state", state or empty,
             *flags]) as server:
        yield next_address(server)


def wait_until(condition: Callable[[], bool], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"waited {seconds} s for {what}")
        time.sleep(0.02)


@dataclass(frozen=True)
class Report:
    """What `ferry run --report` wrote."""
    content: dict[str, Any]

    @staticmethod
    def read(path: Path | str) -> "Report":
        return Report(json.loads(Path(path).read_text()))

    @property
    def functions(self) -> dict[str, dict[str, Any]]:
        return {function["name"]: function for function in self.content["functions"]}

    @property
    def tier(self) -> dict[str, Any]:
        return dict(self.content.get("tier", {}))

    def require_tier(self, *allowed: str) -> None:
        """The interpreter makes a broken native tier look right, so its benchmarks check."""
        if self.tier.get("ran") not in allowed:
            raise SystemExit(f"the tier should be {' or '.join(allowed)}, but the report has "
                             f"{json.dumps(self.tier)}")

    def total(self, field: str) -> int:
        return sum(function[field] for function in self.content["functions"])

    def require_offloaded(self, calls: int = 1) -> None:
        """The local fallback makes a broken offload look right, so every benchmark checks this."""
        offloaded, fallbacks = self.total("offloaded_calls"), self.total("fallbacks")
        if offloaded < calls or fallbacks != 0:
            raise SystemExit(f"{offloaded} calls were offloaded, of at least {calls} expected, and "
                             f"{fallbacks} fell back:\n{json.dumps(self.content, indent=1)}")


def run_reported(flags: Command, module: Path, arguments: Command = (),
                 timeout: float = 600) -> tuple[Finished, Report]:
    """Runs `ferry run` and reads its report."""
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        done = run([FERRY, "run", "--report", report.name, *flags, module, *arguments],
                   timeout=timeout)
        return done, Report.read(report.name)
