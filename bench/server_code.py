#!/usr/bin/env python3
"""Times the server's single-threaded code, through a live `ferry serve`, beside native programs.

MODULES holds CoreMark as coremark.wasm and the PolyBench/C kernels as NAME.wasm, all built by
`ferry cc`, and NATIVE the same programs as NAME, built by `gcc -O3 -march=native -ffp-contract=off`.
Kernels are built with POLYBENCH_TIME. A native time is the one that the program prints. The server's
is the report's `server_seconds` for the same function, with its code already compiled: it leaves out
the transfers, and includes the faults by which the server finds the pages that a call writes.
"""

import argparse
import contextlib
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import geometric_mean, interleave, run, run_reported, serve, table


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", type=Path, metavar="MODULES")
    parser.add_argument("native", type=Path, metavar="NATIVE")
    parser.add_argument("--cc", nargs="+", default=["clang-19"], help="the server's compilers")
    parser.add_argument("--only", default="*", metavar="GLOB", help="the programs to run")
    parser.add_argument("--repeats", type=int, default=3, help="the best of these is shown")
    parser.add_argument("--iterations", type=int, default=10000, help="CoreMark's")
    options = parser.parse_args()
    modules = sorted(options.modules.glob(f"{options.only}.wasm"))
    if not modules:
        parser.error(f"{options.modules} has no {options.only}.wasm")

    rows: list[list[object]] = []
    ratios: dict[str, list[float]] = {compiler: [] for compiler in options.cc}
    with contextlib.ExitStack() as servers:
        addresses = {compiler: servers.enter_context(serve("--cc", compiler, "--place", "cpu"))
                     for compiler in options.cc}
        for module in modules:
            cases: dict[str, Callable[[], float]] = {"": partial(natively, module.stem, options)}
            for compiler, address in addresses.items():
                cases[compiler] = partial(on_server, address, module, options)
            best = {key: min(times) for key, times in interleave(cases, options.repeats).items()}
            for compiler in ratios:
                ratios[compiler].append(best[compiler] / best[""])
            rows.append([module.stem, 1000 * best[""], *(column[-1] for column in ratios.values())])
    rows.append(["geometric mean", "", *map(geometric_mean, ratios.values())])
    rows.append(["highest", "", *map(max, ratios.values())])
    print(table(["program", "native ms", *(f"server with {name} / native" for name in ratios)], rows))


if __name__ == "__main__":
    main()
