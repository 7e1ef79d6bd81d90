#!/usr/bin/env python3
"""`--offload auto` against the better of `never` and `always`, on simulated links and with a server
that cannot be reached. The allowance is 1.1 times the better one, plus 150 ms."""

import argparse
import contextlib
import functools
import math
import socket
import subprocess

from harness import Command, medians, run_reported, table
from offloading import LINKS, cpu_server, module, offloaded, on_cores_of, shaped

# Arguments for the measured run, and for a short one that has the server compile.
PROGRAMS: dict[str, tuple[Command, Command]] = {
    "chatty": ([], [1]), "contexts": ([], []), "matcher": ([], [1]), "nbody": ([], [64]),
    "queens": ([15], [6]), "tree": ([], []), "primes": ([], [10]), "perfect": ([], [10]),
    "bubble_sort": ([], [10]), "binomial": ([8192], [8]), "black_scholes": ([5000000], [8]),
    "convolve": ([2560], [32]), "kmeans": ([19200], [512]), "matmul": ([720], [8]),
}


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
            done, report = run_reported(["--server", server, "--offload", mode], module(self.name),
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows = []
    with contextlib.ExitStack() as stack:
        with on_cores_of("server"):
            server = stack.enter_context(cpu_server())
            links = {link: stack.enter_context(shaped(server, link)) for link in LINKS}
        # It takes connections and never answers, which is slower to notice than a refusal.
        deaf = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
        links["unreachable"] = f"127.0.0.1:{deaf.getsockname()[1]}"
        stack.enter_context(on_cores_of("device"))
        for name in options.programs:
            offloaded(server, name, PROGRAMS.setdefault(name, ([], []))[1])
            rows += compare(name, links, options.repeats)
    print(table(["program", "link", "never", "always", "auto", "allowed", "offloaded", "met"],
                rows))


if __name__ == "__main__":
    main()
