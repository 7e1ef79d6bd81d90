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
import re
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import geometric_mean, run, run_reported, serve, table


def arguments_of(name: str, options: argparse.Namespace) -> list[str]:
    return ["0", "0", "0x66", str(options.iterations)] if name == "coremark" else []


def printed_seconds(name: str, output: str) -> float:
    if re.search(r"ERROR! \w+ crc", output):
        raise SystemExit(f"CoreMark computed a wrong checksum:\n{output}")
    found = re.search(r"Total time \(secs\): ([\d.]+)" if name == "coremark" else r"^([\d.]+)$",
                      output, re.MULTILINE)
    if not found:
        raise SystemExit(f"{name} printed no time:\n{output}")
    return float(found[1])


def natively(name: str, options: argparse.Namespace) -> float:
    return printed_seconds(name, run([options.native / name, *arguments_of(name, options)]).out)


def on_server(address: str, module: Path, options: argparse.Namespace) -> float:
    """Every candidate is offloaded, since preparing the arrays can take longer than the kernel."""
    done, report = run_reported(["--server", address, "--offload", "always"], module,
                                arguments_of(module.stem, options))
    printed_seconds(module.stem, done.out)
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
    parser.add_argument("modules", type=Path, metavar="MODULES")
    parser.add_argument("native", type=Path, metavar="NATIVE")
    parser.add_argument("--cc", nargs="+", default=["clang-19"], help="the server's compilers")
    parser.add_argument("--only", default="*", metavar="GLOB", help="the programs to run")
    parser.add_argument("--repeats", type=int, default=5, help="the best of these is shown")
    parser.add_argument("--seconds", type=float, default=20,
                        help="a program that has taken this long is not repeated again")
    parser.add_argument("--jobs", type=int, default=1, help="how many programs run at once")
    parser.add_argument("--iterations", type=int, default=10000, help="CoreMark's")
    options = parser.parse_args()
    modules = sorted(options.modules.glob(f"{options.only}.wasm"))
    if not modules:
        parser.error(f"{options.modules} has no {options.only}.wasm")

    with contextlib.ExitStack() as servers, ThreadPoolExecutor(options.jobs) as pool:
        addresses = {name: servers.enter_context(serve("--cc", name, "--place", "cpu", "--log",
                                                       "error"))
                     for name in options.cc}
        best = list(pool.map(partial(best_times, addresses, options), modules))
    ratios = [[seconds / native for seconds in served] for native, *served in best]
    rows: list[list[object]] = [[module.stem, 1000 * times[0], *row]
                                for module, times, row in zip(modules, best, ratios)]
    rows.append(["geometric mean", "", *(geometric_mean(column) for column in zip(*ratios))])
    rows.append(["highest", "", *(max(column) for column in zip(*ratios))])
    print(table(["program", "native ms", *(f"{name} server / native" for name in addresses)], rows))


if __name__ == "__main__":
    main()
