#!/usr/bin/env python3
"""Offloaded calls on loopback: matcher's speed-up, the cost of an empty call, and bytes moved."""

import argparse
from functools import partial

from harness import FERRY, medians, run, run_reported, table
from offloading import TOOLS, cpu_server, module, offloaded, wire_bytes


def speedup(server: str, queries: int, repeats: int) -> None:
    expected = offloaded(server, "matcher", [queries])[0].out

    def timed(mode: str) -> float:
        if mode == "never":
            done = run([FERRY, "run", "--offload", "never", module("matcher"), queries])
        else:
            done, report = run_reported(["--server", server, "--offload", mode],
                                        module("matcher"), [queries])
            report.require_offloaded(queries * 9 // 10)
        if done.out != expected:
            raise SystemExit(f"matcher prints something else under --offload {mode}")
        return done.seconds

    times = medians({mode: partial(timed, mode) for mode in ("never", "auto", "always")}, repeats)
    print(table([f"matcher {queries}", "seconds", "speed-up"],
                [[mode, time, times["never"] / time] for mode, time in times.items()]))


def latency(server: str, repeats: int) -> None:
    calls = 20000

    def empty_call() -> float:
        report = offloaded(server, "empty_calls", [calls])[1]
        return float(report.functions["idle"]["offloaded_seconds"]) / calls

    offloaded(server, "empty_calls", [1])
    times = medians({"TCP ping-pong": lambda: float(run([TOOLS / "ferry-ping-pong", calls]).out),
                     "empty call": empty_call}, 2 * repeats + 1)
    bare = times["TCP ping-pong"]
    print(table(["round trip", "microseconds", "ratio"],
                [[name, time * 1e6, time / bare] for name, time in times.items()]))


def traffic(server: str) -> None:
    rows = []
    cases: list[tuple[str, list[int], str]] = [
        ("contexts", [], "minimal"), ("contexts", [], "full"), ("matcher", [1], "minimal"),
        ("matcher", [101], "minimal"), ("tree", [], "minimal")]
    for name, arguments, sync in cases:
        offloaded(server, name, arguments)
        report = offloaded(server, name, arguments, ["--sync", sync])[1]
        rows.append([" ".join([name, *map(str, arguments)]), sync, report.total("offloaded_calls"),
                     report.content["round_trips"], wire_bytes(report)])
    print(table(["program", "sync", "calls", "round trips", "bytes"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=1000, help="matcher's")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with cpu_server() as server:
        traffic(server)
        print()
        latency(server, options.repeats)
        print()
        speedup(server, options.queries, options.repeats)


if __name__ == "__main__":
    main()
