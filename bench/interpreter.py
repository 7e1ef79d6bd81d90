#!/usr/bin/env python3
"""Times Ferry's interpreter beside its peers and native code, and the cost of watching writes.

MODULES holds CoreMark as coremark.wasm and the PolyBench/C kernels, built with POLYBENCH_TIME, as
NAME.wasm. A kernel's time is the one that it prints, and CoreMark's is that of its timed loop.
With --cpu-time, any programs that need no arguments will do.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import suites
from harness import FERRY, Command, geometric_mean, medians, run, table
from offloading import TOOLS

WATCH_WRITES = TOOLS / "ferry-watch-writes"


def measure(command: Command, name: str, options: argparse.Namespace) -> float:
    done = run([*command, *suites.arguments_of(name, options.iterations)])
    return done.cpu_seconds if options.cpu_time else suites.printed_seconds(name, done.out)


def commands(module: Path, options: argparse.Namespace) -> dict[str, Command]:
    if options.watching:
        return {"not watching": [WATCH_WRITES, "off", module],
                "watching": [WATCH_WRITES, "on", module]}
    found: dict[str, Command] = {"Ferry": [FERRY, "run", module]}
    if options.simd:
        found["with SIMD"] = [FERRY, "run", options.simd / module.name]
    if options.wasm3:
        found["wasm3"] = [options.wasm3, module]
    if options.wamr:
        found["WAMR"] = [options.wamr, module]
    if options.native:
        found["native"] = [options.native / module.stem]
    return found


def compare(options: argparse.Namespace, module: Path) -> dict[str, float]:
    cases: dict[str, Callable[[], float]] = {
        runner: partial(measure, command, module.stem, options)
        for runner, command in commands(module, options).items()}
    return medians(cases, options.repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    suites.add_arguments(parser, iterations=3000)
    parser.add_argument("--wasm3", type=Path, help="the wasm3 program")
    parser.add_argument("--wamr", type=Path, help="iwasm, built with its fast interpreter")
    parser.add_argument("--native", type=Path, help="a folder of the same programs, built natively")
    parser.add_argument("--simd", type=Path, help="a folder of the same modules, built with SIMD")
    parser.add_argument("--watching", action="store_true",
                        help="compare Ferry with and without the write barrier instead")
    parser.add_argument("--repeats", type=int, default=3, help="the median of these is shown")
    parser.add_argument("--cpu-time", action="store_true",
                        help="take the whole process's CPU time, which suits a busy machine")
    options = parser.parse_args()
    modules = suites.chosen_modules(options)

    with ProcessPoolExecutor(options.jobs) as pool:
        seconds = dict(zip((module.stem for module in modules),
                           pool.map(partial(compare, options), modules)))

    first, *others = commands(modules[0], options)
    ratios = {other: [times[other] / times[first] for times in seconds.values()]
              for other in others}
    rows: list[list[object]] = [
        [name, *(1000 * time for time in times.values()), *(ratios[other][i] for other in others)]
        for i, (name, times) in enumerate(seconds.items())]
    summaries: dict[str, Callable[[list[float]], float]] = {
        "geometric mean": geometric_mean, "lowest": min, "highest": max}
    for title, summary in summaries.items():
        rows.append([title, *[""] * (1 + len(others)), *map(summary, ratios.values())])
    print(table(["program", *(f"{runner} ms" for runner in [first, *others]),
                 *(f"{other} / {first}" for other in others)], rows))


if __name__ == "__main__":
    main()
