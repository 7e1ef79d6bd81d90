#!/usr/bin/env python3
"""Times the server's single-threaded code, through a live `ferry serve`, beside native programs.

MODULES holds CoreMark as coremark.wasm and the PolyBench/C kernels as NAME.wasm, all built by
`ferry cc`. NATIVE holds the same programs as NAME, built by gcc with -O3 -march=native
-ffp-contract=off. Kernels are built with POLYBENCH_TIME. A native time is the one that the program
prints. The server's is the report's `server_seconds` for the same function: it leaves out compiling
and transfers, and includes the faults by which the server finds the pages that a call writes.
"""

import argparse
import contextlib
import os
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import suites
from harness import geometric_mean, run, run_reported, table
from offloading import cpu_server


def natively(name: str, options: argparse.Namespace) -> float:
    done = run([options.native / name, *suites.arguments_of(name, options.iterations)])
    return suites.printed_seconds(name, done.out)


def on_server(address: str, module: Path, options: argparse.Namespace) -> float:
    """Every candidate is offloaded, since preparing the arrays can take longer than the kernel."""
    done, report = run_reported(["--server", address, "--offload", "always"], module,
                                suites.arguments_of(module.stem, options.iterations))
    suites.printed_seconds(module.stem, done.out)
    report.require_offloaded()
    timed = [function for name, function in report.functions.items()
             if name == "iterate" or name.startswith("kernel_")]
    if len(timed) != 1 or timed[0]["offloaded_calls"] != 1 or timed[0]["local_calls"] != 0:
        raise SystemExit(f"{module} did not run its timed function on the server: {timed}")
    return float(timed[0]["server_seconds"])


def best_times(addresses: Mapping[str, str], options: argparse.Namespace,
               module: Path) -> list[float]:
    """The native time, then each server's. They take turns, so that noise falls on all alike."""
    end = time.monotonic() + options.seconds
    rounds: list[list[float]] = []
    while not rounds or (len(rounds) < options.repeats and time.monotonic() < end):
        rounds.append([natively(module.stem, options),
                       *(on_server(address, module, options) for address in addresses.values())])
    return [min(times) for times in zip(*rounds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    suites.add_arguments(parser, iterations=10000)
    parser.add_argument("native", type=Path, metavar="NATIVE")
    parser.add_argument("--cc", nargs="+", default=[os.environ.get("FERRY_CC", "clang-19")],
                        help="the server's compilers")
    parser.add_argument("--repeats", type=int, default=5, help="the best of these is shown")
    parser.add_argument("--seconds", type=float, default=20,
                        help="a program that has taken this long is not repeated again")
    options = parser.parse_args()
    modules = suites.chosen_modules(options)

    with contextlib.ExitStack() as servers, ThreadPoolExecutor(options.jobs) as pool:
        addresses = {name: servers.enter_context(cpu_server("--cc", name)) for name in options.cc}
        best = list(pool.map(partial(best_times, addresses, options), modules))
    ratios = [[seconds / native for seconds in served] for native, *served in best]
    rows: list[list[object]] = [[module.stem, 1000 * times[0], *row]
                                for module, times, row in zip(modules, best, ratios)]
    rows.append(["geometric mean", "", *(geometric_mean(column) for column in zip(*ratios))])
    rows.append(["highest", "", *(max(column) for column in zip(*ratios))])
    print(table(["program", "native ms", *(f"{name} server / native" for name in addresses)], rows))


if __name__ == "__main__":
    main()
