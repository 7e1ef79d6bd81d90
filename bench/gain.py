#!/usr/bin/env python3
"""What offloading gains on each simulated link: whole programs on the interpreter alone, compiled
natively for the device with `gcc -O2 -fopenmp`, and offloaded to a server that has their code.

The device has up to four cores and the server the rest. The examples' input is synthetic. Every run
must print what gcc's build prints, with no fallback."""

import argparse
import contextlib
import functools
import math
import os
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import Command, Report, medians, run, run_reported, table
from offloading import LINKS, cpu_server, module, native, offloaded, on_cores_of, shaped, source

# `always` is cut off when it has taken this many times as long as the interpreter.
CUT_OFF = 3


@dataclass(frozen=True)
class Program:
    name: str
    heavy: str  # The function that `always` offloads.
    size: int
    unit: str
    small_size: int


PROGRAMS = {program.name: program for program in (
    Program("camera", "analyse", 12, "frames", 3),
    Program("vibration", "measure_bands", 30, "seconds", 6),
    Program("meter", "read_meter", 100, "pictures", 5),
    Program("matcher", "nearest", 50, "queries", 2),
    Program("nbody", "step", 4096, "bodies", 256),
    Program("chatty", "stir", 3_000_000, "calls", 100))}


def reads_recordings(name: str) -> bool:
    return source(name).parent.name == "sensing"


def arguments_for(name: str, size: int) -> Command:
    """Makes any input files, in the current folder."""
    if not reads_recordings(name):
        return [size]
    recording = Path(f"{name}-{size}")
    recording.write_bytes(subprocess.check_output([native("synthesize"), name, str(size)]))
    if name == "meter" and not Path("weights").exists():
        run([native("train_meter"), "weights"])
    return [*{"camera": ["-o", "."], "meter": ["weights"]}.get(name, []), recording]


class Trial:
    """The runs of one program at one size."""

    def __init__(self, program: Program, size: int) -> None:
        self.program = program
        self.arguments = arguments_for(program.name, size)
        self.output = run([native(program.name), *self.arguments]).out
        self.limit = math.inf
        self.reports: dict[tuple[str, str], list[Report]] = {}
        self.cut_off: set[str] = set()

    def natively(self) -> float:
        return run([native(self.program.name), *self.arguments]).seconds

    def on_ferry(self, link: str, mode: str, flags: Command, timeout: float = 600) -> float:
        done, report = run_reported(["--dir", ".", "--offload", mode, *flags],
                                    module(self.program.name), self.arguments, timeout)
        if done.out != self.output:
            raise SystemExit(f"{self.program.name} prints something else under --offload {mode}")
        report.require_offloaded(1 if mode == "always" else 0)
        self.reports.setdefault((link, mode), []).append(report)
        return done.seconds

    def interpreted(self) -> float:
        seconds = self.on_ferry("", "never", [])
        self.limit = max(CUT_OFF * seconds, 1)
        return seconds

    def auto(self, link: str, address: str) -> float:
        return self.on_ferry(link, "auto", ["--server", address])

    def always(self, link: str, address: str) -> float:
        if link not in self.cut_off:
            with contextlib.suppress(subprocess.TimeoutExpired):
                flags = ["--server", address, "--only", self.program.heavy]
                return self.on_ferry(link, "always", flags, self.limit)
        self.cut_off.add(link)
        return math.inf

    def offloaded_by_auto(self, link: str) -> str:
        calls = [report.functions[self.program.heavy] for report in self.reports[link, "auto"]]
        return (f"{statistics.median_low(each['offloaded_calls'] for each in calls)} of "
                f"{calls[0]['offloaded_calls'] + calls[0]['local_calls']}")


def traffic(server: str, program: Program, size: int) -> dict[str, int]:
    flags = ["--dir", ".", "--only", program.heavy]
    report = offloaded(server, program.name, arguments_for(program.name, size), flags)[1]
    return report.functions[program.heavy]


def bytes_row(server: str, program: Program, size: int) -> list[object]:
    """A longer run, less a short one, shows what each further call carries."""
    short, long = (traffic(server, program, times * size) for times in (1, 2))
    calls = long["offloaded_calls"] - short["offloaded_calls"]
    sent, received = ((long[field] - short[field]) // calls
                      for field in ("bytes_sent", "bytes_received"))
    return [program.name, max(0, short["bytes_sent"] - sent * short["offloaded_calls"]), sent,
            received]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--small", action="store_true", help="sizes for a quick check")
    parser.add_argument("--repeats", type=int, default=3, help="the median of these is shown")
    options = parser.parse_args()
    seconds, choices, carried = [], [], []
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        with on_cores_of("server"):
            server_cores = len(os.sched_getaffinity(0))
            server = stack.enter_context(cpu_server())
            links = {link: stack.enter_context(shaped(server, link)) for link in LINKS}
        stack.enter_context(on_cores_of("device"))
        cores = len(os.sched_getaffinity(0))
        for program in (PROGRAMS[name] for name in options.only):
            traffic(server, program, program.small_size)  # The server compiles it.
            size = program.small_size if options.small else program.size
            if reads_recordings(program.name):
                carried.append(bytes_row(server, program, size))
            trial = Trial(program, size)
            times = medians({
                "interpreter": trial.interpreted, "native": trial.natively,
                **{link: functools.partial(trial.auto, link, links[link]) for link in LINKS},
                **{f"{link}, always": functools.partial(trial.always, link, links[link])
                   for link in LINKS}}, options.repeats)
            threads = cores if "#pragma omp" in source(program.name).read_text() else 1
            seconds.append([f"{program.name}, {size:,} {program.unit}", threads,
                            *("-" if time == math.inf else time for time in times.values())])
            choices.append([program.name, *map(trial.offloaded_by_auto, LINKS)])

    print(f"Cores: {cores} for the device and {server_cores} for the server. Threads are the "
          f"device's. A link's column is\n`--offload auto`; `always` is cut off (-) at {CUT_OFF} "
          "times the interpreter's time.\n")
    print(table(["Seconds for a run", "threads", *times], seconds), end="\n\n")
    print(table(["Calls that `auto` offloaded", *LINKS], choices))
    if carried:
        print()
        print(table(["Bytes, uncompressed", "sent once", "sent in each call",
                     "received in each call"], carried))


if __name__ == "__main__":
    main()
