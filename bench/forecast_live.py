#!/usr/bin/env python3
"""Call times against real servers whose core is loaded along each pattern, and along a real trace.

Each way of deciding has a device, and the devices take turns on a core of their own: one call each
in every step of the load. So all meet the same load, and the same moods of the machine. At 100% the
load is twice as many spinning processes as make the server as slow as the device. Needs two quiet
cores."""

import argparse
import contextlib
import csv
import math
import multiprocessing
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from harness import FERRY, Report, run, started, table
from hosted import read_status
from offloading import cpu_server, module

PATTERNS = ("rise", "fall", "peak", "changing")
# Steps at the first level, in which the devices connect. Their calls are not counted.
LEAD_IN = 8
# `ferry run --offload` and `ferry serve --forecast`.
WAYS = {"never": ("never", "off"), "always": ("always", "off"),
        "current load": ("auto", "current"), "forecast": ("auto", "auto")}
# The two that decide have each place equally often. "never" follows "always", which may overrun.
TURNS = (("forecast", "current load", "always", "never"),
         ("always", "never", "current load", "forecast"),
         ("current load", "forecast", "always", "never"),
         ("always", "never", "forecast", "current load"))
# A step from which a hypervisor stole more than this part of a core was disturbed.
CALM = 0.05


class Step(NamedTuple):
    milliseconds: dict[str, float]
    stolen: float


@contextlib.contextmanager
def on_core(core: int) -> Iterator[None]:
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, own)


def sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.monotonic(), 0))


def spin(core: int, start: float, step: float, busy_steps: Sequence[int]) -> None:
    os.sched_setaffinity(0, {core})
    for index in busy_steps:
        if time.monotonic() < start + index * step:
            sleep_until(start + index * step)
        while time.monotonic() < start + (index + 1) * step:
            pass


@contextlib.contextmanager
def loaded(core: int, step: float, threads: Sequence[int]) -> Iterator[float]:
    """`threads[i]` processes spin on the core in step i. Gives the time of step 0."""
    start = time.monotonic() + 0.1
    spinners = [multiprocessing.Process(
        target=spin, args=(core, start, step, [i for i, n in enumerate(threads) if n > rank]))
        for rank in range(max(threads))]
    for spinner in spinners:
        spinner.start()
    try:
        yield start
    finally:
        for spinner in spinners:
            spinner.terminate()
        for spinner in spinners:
            spinner.join()


class Device(contextlib.ExitStack):
    """A run of stream.c."""

    def __init__(self, server: str, mode: str) -> None:
        super().__init__()
        self.mode = mode
        self.report = Path(self.enter_context(tempfile.TemporaryDirectory())) / "report.json"
        # Linux may weigh a session's threads as one, and the load must not weaken the device.
        self.process = self.enter_context(started(
            [FERRY, "run", "--server", server, "--offload", mode, "--report", self.report,
             module("stream")],
            stdin=subprocess.PIPE, start_new_session=True))

    def call(self, rounds: int) -> tuple[str, float]:
        """The result and the milliseconds."""
        assert self.process.stdout is not None
        print(rounds, file=self.process.stdin, flush=True)
        result, microseconds = self.process.stdout.readline().split()
        return result, int(microseconds) / 1000

    def finish(self) -> Report:
        self.process.communicate()
        report = Report.read(self.report)
        if self.mode != "never":
            report.require_offloaded()
        return report


def idle_ms(server: str, mode: str, rounds: int) -> float:
    with Device(server, mode) as device:
        times = [device.call(rounds)[1] for _ in range(10)]
        device.finish()
    return min(times)


def stolen_seconds() -> float:
    """What a hypervisor has withheld from this machine's cores. See proc_stat(5)."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def take_turns(devices: Mapping[str, Device], rounds: int, start: float, step: float,
               count: int) -> list[Step]:
    steps = []
    results = set()
    for index in range(count):
        times, before = {}, stolen_seconds()
        for place, way in enumerate(TURNS[index % len(TURNS)]):
            sleep_until(start + (index + place / len(devices)) * step)
            result, times[way] = devices[way].call(rounds)
            results.add(result)
        steps.append(Step(times, (stolen_seconds() - before) / step))
    if len(results) != 1:
        raise SystemExit(f"one call gave several results: {results}")
    return steps[LEAD_IN:]


def last_column(text: str) -> list[float]:
    return [float(row[-1]) for row in list(csv.reader(text.splitlines()))[1:]]


def levels_of(load: str, steps: int, seed: int) -> list[float]:
    """From 0 to 1."""
    if load in PATTERNS:
        return last_column(run([FERRY, "predict", "simulate", load, "--jobs", 100,
                                "--samples", steps, "--seed", seed]).out)
    return [value / 100 for value in last_column(Path(load).read_text())[:steps]]


def recent_errors(http: str) -> str:
    """As the server's model selector has them, in processes."""
    status = read_status(HTTPConnection(http, timeout=30))["forecast"]
    return " / ".join("-" if status.get(name) is None else f"{status[name]:.2f}"
                      for name in ("trenet_error", "ewma_error"))


def compare(steps: Sequence[Step]) -> list[str]:
    """Ends with the forecast's time over the best other's, and the standard error of that."""
    times = {way: [step.milliseconds[way] for step in steps] for way in WAYS}
    means = {way: statistics.fmean(calls) for way, calls in times.items()}
    cells = [f"{means[way]:.1f} / {statistics.quantiles(calls, n=20)[-1]:.1f}"
             for way, calls in times.items()]
    rival = min(means.keys() - {"forecast"}, key=means.__getitem__)
    differences = [ours - theirs for ours, theirs in zip(times["forecast"], times[rival])]
    error = statistics.stdev(differences) / math.sqrt(len(differences))
    return [*cells, f"{means['forecast'] / means[rival]:.3f} ± {error / means[rival]:.3f}"]


def counts(report: Report) -> str:
    return " / ".join(str(report.total(field))
                      for field in ("offloaded_calls", "races", "held_back", "waits"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", default=PATTERNS,
                        help="patterns, and CSV files with a header and percentages at the right")
    parser.add_argument("--steps", type=int, default=160, help="of each load")
    parser.add_argument("--step-ms", type=int, default=300, help="of the load and the forecast")
    parser.add_argument("--seed", type=int, default=101, help="of the patterns")
    options = parser.parse_args()
    step = options.step_ms / 1000
    device_core, server_core = sorted(os.sched_getaffinity(0))[:2]
    loads = {Path(load).stem: levels_of(load, options.steps, options.seed)
             for load in options.loads}

    with contextlib.ExitStack() as stack:
        with socket.create_server(("127.0.0.1", 0)) as free:
            http = f"127.0.0.1:{free.getsockname()[1]}"
        with on_core(server_core):
            servers = {method: stack.enter_context(cpu_server(
                "--forecast-interval", options.step_ms, "--forecast", method,
                *(["--http", http] if method == "auto" else [])))
                for method in ("off", "current", "auto")}
        stack.enter_context(on_core(device_core))

        # A call on the device fills two thirds of its turn.
        turn_ms = options.step_ms / len(WAYS)
        rounds = int(2e6 * turn_ms * 2 / 3 / idle_ms(servers["off"], "never", 2000000))
        here = idle_ms(servers["off"], "never", rounds)
        there = min(idle_ms(server, "always", rounds) for server in servers.values())
        full = 2 * (here / there - 1)
        print(f"A call takes {here:.1f} ms on the device and {there:.1f} ms on the idle server. "
              f"Full load is {full:.1f} processes.\n", flush=True)

        time_rows, count_rows = [], []
        pooled: list[Step] = []
        for name, levels in loads.items():
            threads = [round(level * full) for level in [levels[0]] * LEAD_IN + levels]
            with contextlib.ExitStack() as running:
                # The spinners are forked first, or they would hold the devices' input open.
                start = running.enter_context(loaded(server_core, step, threads))
                devices = {way: running.enter_context(Device(servers[method], mode))
                           for way, (mode, method) in WAYS.items()}
                steps = take_turns(devices, rounds, start, step, len(threads))
                reports = {way: device.finish() for way, device in devices.items()}
            pooled += steps
            time_rows.append([name, *compare(steps)])
            count_rows.append([name, counts(reports["current load"]), counts(reports["forecast"]),
                               recent_errors(http),
                               f"{statistics.fmean(step.stolen for step in steps):.0%}"])
    time_rows.append(["all", *compare(pooled)])
    calm = [step for step in pooled if step.stolen <= CALM]
    if 20 <= len(calm) < len(pooled):
        time_rows.append([f"the {len(calm)} steps with little stolen time", *compare(calm)])
    print("Mean / 95th percentile of a call, in milliseconds.\n")
    print(table(["load", *WAYS, "forecast / best other"], time_rows))
    print("\nCalls that were offloaded / raced / held back / made to wait.\n")
    print(table(["load", "current load", "forecast", "error of TreNet / EWMA",
                 "stolen, of a core"], count_rows))


if __name__ == "__main__":
    main()
