#!/usr/bin/env python3
"""Speed-ups of the Barcelona OpenMP Tasks Suite, offloaded under each task policy and with libgomp.

FOLDER holds NAME.wasm from `ferry cc`, NAME from `gcc -fopenmp`, and the input files named below.
fib, floorplan, health and nqueens are built with -DMANUAL_CUTOFF, the others with no option.

A speed-up is a runtime's own time with one worker over its time with several. Ferry's time is what
the server spent in the parallel regions; libgomp's is the kernel time that the program prints.
Some of these programs can observe their team, so the device is given as many threads as the server.
FERRY_CC names the servers' C compiler.
"""

import argparse
import contextlib
import re
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import Finished, Report, geometric_mean, run, run_reported, table
from offloading import cpu_server

POLICIES = ("hybrid", "work-first", "breadth-first")
LIBGOMP = "libgomp"

Servers = Mapping[tuple[str, int], str]  # By policy and number of workers.


@dataclass(frozen=True)
class Program:
    name: str
    timed: str
    checked: str  # Smaller, because the check may run the whole program again in the interpreter.


PROGRAMS = (
    Program("alignment", "-f prot.20.aa", "-f prot.20.aa"),
    Program("fft", "-n 4194304", "-n 65536"),
    Program("fib", "-n 45", "-n 30"),
    Program("floorplan", "-f input.15", "-f input.5"),
    Program("health", "-f health-small.input", "-f health-test.input"),
    Program("nqueens", "-n 12", "-n 10"),
    Program("sort", "-n 4194304", "-n 262144"),
    Program("sparselu", "-n 50 -m 50", "-n 20 -m 20"),
    Program("uts", "-f uts-test.input", "-f uts-test.input"),
)


@dataclass(frozen=True)
class Case:
    program: Program
    runtime: str
    workers: int


@dataclass(frozen=True, order=True)
class Timing:
    kernel: float
    whole_call: float


def offload(program: Program, arguments: str, folder: Path, server: str,
            workers: int) -> tuple[Finished, Report]:
    # The functions around the regions print, so only the regions, named `function:line`, can go.
    finished, report = run_reported(
        ["--threads", workers, "--server", server, "--offload", "always", "--only", "*:*", "--dir",
         f"{folder}::."], folder / f"{program.name}.wasm", arguments.split())
    report.require_offloaded()
    return finished, report


def verify(program: Program, folder: Path, server: str, workers: int) -> None:
    finished, _ = offload(program, program.checked + " -c", folder, server, workers)
    if not re.search(r"^Verification += successful$", finished.out, re.MULTILINE):
        raise SystemExit(f"{program.name} does not verify when offloaded:\n{finished.out}")


def time_offloaded(program: Program, arguments: str, folder: Path, server: str,
                   workers: int) -> Timing:
    functions = offload(program, arguments, folder, server, workers)[1].functions.values()
    return Timing(sum(function["server_seconds"] for function in functions),
                  sum(function["offloaded_seconds"] for function in functions))


def time_libgomp(program: Program, arguments: str, folder: Path, workers: int) -> Timing:
    words = [str(folder / word) if (folder / word).is_file() else word
             for word in arguments.split()]
    out = run([folder / program.name, *words], {"OMP_NUM_THREADS": str(workers)}).out
    seconds = float(re.findall(r"^Time Program += (\S+)", out, re.MULTILINE)[0])
    return Timing(seconds, seconds)


def time_program(program: Program, servers: Servers,
                 options: argparse.Namespace) -> dict[Case, Timing]:
    job = (program, program.checked if options.small else program.timed, options.folder.resolve())
    timings = {Case(program, policy, workers): time_offloaded(*job, server, workers)
               for (policy, workers), server in servers.items()}
    for workers in (1, *options.workers):
        timings[Case(program, LIBGOMP, workers)] = time_libgomp(*job, workers)
    print(program.name, *(f"{case.runtime}/{case.workers}={1000 * timing.kernel:.0f}"
                          for case, timing in timings.items()), "ms", file=sys.stderr)
    return timings


def measure(programs: Sequence[Program], options: argparse.Namespace) -> dict[Case, Timing]:
    """The best of each case's repeats. One worker queues no task, so it needs only one policy."""
    deadline = time.monotonic() + options.seconds
    teams = [(POLICIES[0], 1)] + [(policy, n) for policy in POLICIES for n in options.workers]
    with contextlib.ExitStack() as stack:
        # The servers share their compiled code.
        state = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = {
            (policy, workers): stack.enter_context(
                cpu_server("--tasks", policy, "--workers", workers, "--forecast", "off",
                           state=state))
            for policy, workers in teams}
        with ThreadPoolExecutor(options.jobs) as pool:
            checks = [pool.submit(verify, program, options.folder.resolve(),
                                  servers[policy, max(options.workers)], max(options.workers))
                      for policy in POLICIES for program in programs]
        for check in checks:
            check.result()
        print(f"{len(programs)} programs verify when offloaded, under each policy.\n", flush=True)

        best: dict[Case, Timing] = {}
        lasted: dict[Program, float] = {}
        for program in list(programs) * options.repeats:
            start = time.monotonic()
            if program in lasted and start + lasted[program] > deadline:
                continue
            for case, timing in time_program(program, servers, options).items():
                best[case] = min(timing, best.get(case, timing))
            lasted[program] = time.monotonic() - start
    return best


def print_tables(programs: Sequence[Program], counts: Sequence[int],
                 timings: dict[Case, Timing]) -> None:
    def alone(program: Program, runtime: str) -> Timing:
        return timings[Case(program, runtime if runtime == LIBGOMP else POLICIES[0], 1)]

    def speed_up(program: Program, runtime: str, workers: int) -> float:
        return alone(program, runtime).kernel / timings[Case(program, runtime, workers)].kernel

    runtimes = (*POLICIES, LIBGOMP)
    for workers in counts:
        rows = [[program.name, *(speed_up(program, runtime, workers) for runtime in runtimes)]
                for program in programs]
        rows.append(["geometric mean", *(
            geometric_mean(speed_up(program, runtime, workers) for program in programs)
            for runtime in runtimes)])
        print(table([f"Speed-up at {workers} workers", *runtimes], rows), end="\n\n")

    most = max(counts)
    print(table(
        ["Milliseconds", "Ferry, 1", "libgomp, 1", f"hybrid, {most}", f"libgomp, {most}",
         f"hybrid, {most}, with transfers"],
        [[program.name, *(1000 * seconds for seconds in (
            alone(program, POLICIES[0]).kernel, alone(program, LIBGOMP).kernel,
            timings[Case(program, POLICIES[0], most)].kernel,
            timings[Case(program, LIBGOMP, most)].kernel,
            timings[Case(program, POLICIES[0], most)].whole_call))] for program in programs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 6, 16],
                        help="team sizes to compare with one worker")
    parser.add_argument("--only", nargs="+", choices=[program.name for program in PROGRAMS])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=600,
                        help="leave out the repeats that would end later than this")
    parser.add_argument("--jobs", type=int, default=1, help="programs to verify at once")
    parser.add_argument("--small", action="store_true", help="time the sizes that are verified")
    options = parser.parse_args()
    programs = [each for each in PROGRAMS if options.only is None or each.name in options.only]
    print_tables(programs, options.workers, measure(programs, options))


if __name__ == "__main__":
    main()
