#!/usr/bin/env python3
"""`--offload auto` against the better of `never` and `always`, on simulated links and with a server
that cannot be reached. The allowance is 1.1 times the better one, plus 150 ms. Programs that
no server can help may also take 1.2 times the memory of `never`, and 1 MB of the cellular link."""

import argparse
import contextlib
import functools
import math
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import FERRY, Command, Report, medians, run, run_reported, table
from offloading import LINKS, cpu_server, module, offloaded, on_cores_of, shaped, wire_bytes

# Arguments for the measured run, and for a short one that has the server compile.
PROGRAMS: dict[str, tuple[Command, Command]] = {
    "chatty": ([], [1]), "contexts": ([], []), "matcher": ([], [1]), "nbody": ([], [64]),
    "queens": ([15], [6]), "tree": ([], []), "primes": ([], [10]), "perfect": ([], [10]),
    "bubble_sort": ([], [10]), "binomial": ([8192], [8]), "black_scholes": ([5000000], [8]),
    "convolve": ([2560], [32]), "kmeans": ([19200], [512]), "matmul": ([720], [8]),
    **{f"uneven {pattern}": ([pattern, calls], [pattern, 1]) for pattern, calls in [
        ("first", 500), ("guarded", 500), ("phases", 500), ("alternating", 150), ("rare", 500),
        ("shrinking", 500)]},
}
# Arguments of memory_bound.c.
HOPELESS: list[Command] = [["scale", 240, 3], ["scale", 16, 1000], ["scan", 240, 3],
                           ["scan", 16, 200], ["read", 16, 100], ["generate", 64, 30]]
MEMORY_ALLOWANCE = 1.2
CELLULAR_ALLOWANCE = 1_000_000


def program(name: str) -> Path:
    return module(name.split()[0])


class Runs:
    """Of one program, which must print the same every time."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.output: str | None = None
        self.never = math.inf
        self.offloaded_calls = 0

    def time(self, mode: str, server: str) -> float:
        """`always` is cut off once it is slower than `never`."""
        try:
            done, report = run_reported(["--server", server, "--offload", mode], program(self.name),
                                        PROGRAMS[self.name][0],
                                        self.never if mode == "always" else 600)
        except subprocess.TimeoutExpired:
            return math.inf
        if self.output not in (None, done.out) or report.total("fallbacks") > 0:
            raise SystemExit(f"{self.name} went wrong under --offload {mode}: {report.content}")
        self.output = done.out
        if mode == "never":
            self.never = done.seconds
        elif mode == "always":
            report.require_offloaded()
        else:
            self.offloaded_calls = report.total("offloaded_calls")
        return done.seconds


def compare(name: str, links: dict[str, str], repeats: int) -> list[list[object]]:
    runs = {link: Runs(name) for link in links}
    first = next(iter(runs.values()))

    def never() -> float:
        seconds = first.time("never", links["unreachable"])
        for other in runs.values():
            other.never, other.output = first.never, first.output
        return seconds

    cases = {("", "never"): never}
    for link, server in links.items():
        for mode in ["auto"] if link == "unreachable" else ["always", "auto"]:
            cases[link, mode] = functools.partial(runs[link].time, mode, server)
    times = medians(cases, repeats)
    rows: list[list[object]] = []
    for link in links:
        local, always = times["", "never"], times.get((link, "always"), math.inf)
        allowed = 1.05 * local if link == "unreachable" else 1.1 * min(local, always) + 0.15
        rows.append([name, link, local, "-" if always == math.inf else always, times[link, "auto"],
                     allowed, runs[link].offloaded_calls,
                     "yes" if times[link, "auto"] <= allowed else "NO"])
    return rows


def footprint(arguments: Command, flags: Command) -> tuple[str, float, float, Report]:
    """The output, the seconds, the peak in megabytes, and the report."""
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        # A child of this process would start out with Python's own peak.
        done = run(["time", "--format=%M", FERRY, "run", "--report", report.name, *flags,
                    module("memory_bound"), *arguments])
        return (done.out, done.seconds, int(done.err.split()[-1]) * 1024 / 1e6,
                Report.read(report.name))


def waste(arguments: Command, links: dict[str, str]) -> list[list[object]]:
    output, never_seconds, never_peak, _ = footprint(arguments, ["--offload", "never"])
    rows: list[list[object]] = []
    for link, server in links.items():
        out, seconds, peak, report = footprint(arguments, ["--server", server])
        if out != output or report.total("fallbacks") > 0:
            raise SystemExit(f"memory_bound {arguments} went wrong: {report.content}")
        met = peak <= MEMORY_ALLOWANCE * never_peak and (
            link != "cellular" or wire_bytes(report) < CELLULAR_ALLOWANCE)
        rows.append([" ".join(map(str, arguments)), link, seconds / never_seconds, never_peak,
                     peak / never_peak, wire_bytes(report) / 1e3, report.total("offloaded_calls"),
                     "yes" if met else "NO"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=[*PROGRAMS, "memory_bound"])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows, wasted = [], []
    with contextlib.ExitStack() as stack:
        with on_cores_of("server"):
            server = stack.enter_context(cpu_server())
            links = {link: stack.enter_context(shaped(server, link)) for link in LINKS}
        # It takes connections and never answers, which is slower to notice than a refusal.
        deaf = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
        links["unreachable"] = f"127.0.0.1:{deaf.getsockname()[1]}"
        stack.enter_context(on_cores_of("device"))
        for name in options.programs:
            if name == "memory_bound":
                for arguments in HOPELESS:
                    offloaded(server, name, [arguments[0], 1, 1])
                    wasted += waste(arguments, links)
            else:
                offloaded(server, name.split()[0], PROGRAMS.setdefault(name, ([], []))[1])
                rows += compare(name, links, options.repeats)
    print(table(["program", "link", "never", "always", "auto", "allowed", "offloaded", "met"],
                rows))
    if wasted:
        print()
        print(table(["no gain", "link", "time / never", "never, MB", "peak / never", "kB",
                     "offloaded", "met"], wasted))


if __name__ == "__main__":
    main()
