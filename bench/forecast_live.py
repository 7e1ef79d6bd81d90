#!/usr/bin/env python3
"""Call times against a real server whose core is loaded along each pattern, and along a real trace.

The device has a core of its own and makes one call in each step of the load. At 100% the load is
twice as many spinning processes as make the server as slow as the device. Needs two quiet cores."""

import argparse
import contextlib
import csv
import json
import multiprocessing
import os
import socket
import statistics
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

from harness import FERRY, Report, run, run_reported, serve, table
from offloading import module

PATTERNS = ("rise", "fall", "peak", "changing")
# Steps at the first level, in which the device connects. Their calls are not counted.
LEAD_IN = 8
# The forecast goes first, so that its model has never seen the load.
WAYS = {"forecast": "auto", "current load": "auto", "always": "always", "never": "never"}


@contextlib.contextmanager
def on_core(core: int) -> Iterator[None]:
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, own)


def spin(core: int, start: float, step: float, busy_steps: Sequence[int]) -> None:
    os.sched_setaffinity(0, {core})
    for index in busy_steps:
        if (pause := start + index * step - time.monotonic()) > 0:
            time.sleep(pause)
        while time.monotonic() < start + (index + 1) * step:
            pass


@contextlib.contextmanager
def loaded(core: int, step: float, threads: Sequence[int]) -> Iterator[None]:
    """From now, `threads[i]` processes spin on the core in step i."""
    start = time.monotonic() + 0.1
    spinners = [multiprocessing.Process(
        target=spin, args=(core, start, step, [i for i, n in enumerate(threads) if n > rank]))
        for rank in range(max(threads))]
    for spinner in spinners:
        spinner.start()
    time.sleep(max(start - time.monotonic(), 0))
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.terminate()
        for spinner in spinners:
            spinner.join()


def last_column(text: str) -> list[float]:
    return [float(row[-1]) for row in list(csv.reader(text.splitlines()))[1:]]


def stream(server: str, mode: str, periods: int, period_ms: int,
           rounds: int) -> tuple[list[float], Report]:
    """The milliseconds of each call after the lead-in."""
    done, report = run_reported(["--server", server, "--offload", mode], module("stream"),
                                [LEAD_IN + periods, period_ms, rounds])
    if mode != "never":
        report.require_offloaded()
    calls = [line.split() for line in done.out.splitlines()]
    return [int(micro) / 1000 for period, micro in calls if int(period) >= LEAD_IN], report


def recent_errors(http: str) -> str:
    """As the server's referee has them, in processes."""
    with contextlib.closing(HTTPConnection(http, timeout=30)) as connection:
        connection.request("GET", "/status.json")
        status = json.load(connection.getresponse())["forecast"]
    return " / ".join("-" if status.get(name) is None else f"{status[name]:.2f}"
                      for name in ("trenet_error", "ewma_error"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", default=PATTERNS,
                        help="patterns, and CSV files with a header and percentages at the right")
    parser.add_argument("--steps", type=int, default=160, help="of each load")
    parser.add_argument("--step-ms", type=int, default=75)
    parser.add_argument("--seed", type=int, default=101)
    options = parser.parse_args()
    step = options.step_ms / 1000
    device_core, server_core = sorted(os.sched_getaffinity(0))[:2]

    with contextlib.ExitStack() as stack:
        with on_core(server_core):
            flags = ["--place", "cpu", "--log", "warning", "--forecast-interval", options.step_ms]
            with socket.create_server(("127.0.0.1", 0)) as free:
                http = f"127.0.0.1:{free.getsockname()[1]}"
            servers = {"forecast": stack.enter_context(serve(*flags, "--http", http)),
                       "current load": stack.enter_context(serve(*flags, "--forecast", "current"))}
        stack.enter_context(on_core(device_core))
        # Linux may weigh a session's threads as one, and the load must not weaken the device.
        device = stack.enter_context(ProcessPoolExecutor(1, initializer=os.setsid))
        loads = {}
        for name in options.loads:
            if name in PATTERNS:
                loads[name] = last_column(run([FERRY, "predict", "simulate", name, "--jobs", 100,
                                               "--samples", options.steps,
                                               "--seed", options.seed]).out)
            else:
                percentages = last_column(Path(name).read_text())[:options.steps]
                loads[Path(name).stem] = [value / 100 for value in percentages]

        def idle_ms(server: str, mode: str, rounds: int) -> float:
            calls = device.submit(stream, server, mode, 10, options.step_ms, rounds).result()[0]
            return min(calls)

        # A call on the device fills two thirds of a step.
        rounds = int(2e6 * options.step_ms * 2 / 3 / idle_ms(servers["forecast"], "never", 2000000))
        here = idle_ms(servers["forecast"], "never", rounds)
        there = min(idle_ms(server, "always", rounds) for server in servers.values())
        full = 2 * (here / there - 1)
        print(f"A call takes {here:.1f} ms on the device and {there:.1f} ms on the idle server. "
              f"Full load is {full:.1f} processes.\n", flush=True)

        rows: list[list[object]] = []
        pooled: dict[str, list[float]] = {way: [] for way in WAYS}
        for name, levels in loads.items():
            threads = [round(level * full) for level in [levels[0]] * LEAD_IN + levels]
            threads += [threads[-1]] * LEAD_IN
            times, reports = {}, {}
            for way, mode in WAYS.items():
                with loaded(server_core, step, threads):
                    times[way], reports[way] = device.submit(
                        stream, servers.get(way, servers["current load"]), mode, len(levels),
                        options.step_ms, rounds).result()
                if way == "forecast":
                    errors = recent_errors(http)
                pooled[way] += times[way]
            counts = " / ".join(str(reports["forecast"].total(field))
                                for field in ("offloaded_calls", "held_back", "waits"))
            rows.append([name, *compare(times), counts, errors])
        rows.append(["all", *compare(pooled), "", ""])
    print("Mean / 95th percentile of a call, in milliseconds.\n")
    print(table(["load", *reversed(WAYS), "forecast / best", "offloaded / held back / waited",
                 "error of TreNet / EWMA"], rows))


def compare(times: dict[str, list[float]]) -> list[str]:
    means = {way: statistics.fmean(calls) for way, calls in times.items()}
    cells = [f"{means[way]:.1f} / {statistics.quantiles(times[way], n=20)[-1]:.1f}"
             for way in reversed(WAYS)]
    return [*cells, f"{means['forecast'] / min(means.values()):.3f}"]


if __name__ == "__main__":
    main()
