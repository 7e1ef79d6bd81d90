#!/usr/bin/env python3
"""Three real nodes of unequal capacity finish a mixed pool of programs, under ATLM and under both
baselines: undisturbed, and with one node killed when half of the calls are done.

Each node is pinned to cores of its own, and the devices and NATS get the rest. Every program's
output must equal gcc's, and every call must have run on a node."""

import argparse
import contextlib
import math
import os
import random
import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from harness import FERRY, Process, Report, next_address, run, started, table, wait_until
from hosted import Nats, read_status
from offloading import cpu_server, module, native, offloaded

POLICIES = ["round-robin", "weighted-round-robin", "atlm"]
KINDS = 3
CALLS = 4
# The relative lengths of a program's calls, and how many programs in 20 have each.
LENGTHS = [1] * 13 + [4] * 5 + [16] * 2
PATIENT = ["--server-timeout", "30"]


@dataclass(frozen=True)
class Program:
    arguments: tuple[int, int, int]
    output: str


@dataclass(frozen=True)
class Node:
    process: Process
    address: str
    http: str

    def cluster(self) -> Any:
        return read_status(HTTPConnection(self.http))["cluster"]


@contextlib.contextmanager
def node(url: str, policy: str, cpus: Sequence[int], warm_state: Path) -> Iterator[Node]:
    with tempfile.TemporaryDirectory() as folder, started(
            ["taskset", "-c", ",".join(map(str, cpus)), FERRY, "serve", "--cluster", url,
             "--balance", policy, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--state",
             shutil.copytree(warm_state, f"{folder}/state"), "--place", "cpu", "--forecast", "ewma",
             "--max-calls", 1024, "--quota-calls", 1024, "--log", "error"]) as server:
        try:
            yield Node(server, next_address(server), next_address(server))
        finally:
            server.kill()


def unit_seconds(state: Path) -> list[float]:
    """Each kind's time on a server for a size of one. It leaves the compiled code in `state`."""
    size = 200
    with cpu_server("--forecast", "off", state=state) as server:
        reports = [offloaded(server, "pool", [kind, size, CALLS], PATIENT)[1]
                   for kind in range(KINDS)]
    for report in reports:
        report.require_offloaded(CALLS)
    return [report.total("server_seconds") / size / CALLS for report in reports]


def draw_pool(seed: int, count: int, work: float, units: list[float]) -> list[Program]:
    """`count` programs that take about `work` seconds of one core in all."""
    draw = random.Random(seed)
    shapes = [(i % KINDS, LENGTHS[i * 7 % len(LENGTHS)]) for i in range(count)]
    draw.shuffle(shapes)
    seconds = work / CALLS / sum(length for _, length in shapes)
    pool = [(kind, max(round(length * seconds / units[kind]), 1), CALLS) for kind, length in shapes]
    outputs = {arguments: run([native("pool"), *arguments]).out for arguments in set(pool)}
    return [Program(arguments, outputs[arguments]) for arguments in pool]


def finish_pool(pool: list[Program], entry: Node, victim: Node | None) -> float:
    """Starts all programs at once, and gives the seconds until the last has ended."""
    done = 0
    lock = threading.Lock()

    def count_call() -> None:
        nonlocal done
        with lock:
            done += 1
            if victim and done == len(pool) * CALLS // 2:
                victim.process.kill()

    def run_program(program: Program) -> None:
        with tempfile.NamedTemporaryFile(suffix=".json") as report, started(
                [FERRY, "run", "--server", entry.address, "--offload", "always", *PATIENT,
                 "--report", report.name, module("pool"), *program.arguments]) as device:
            output = ""
            for line in device.stdout or ():
                output += line
                count_call()
            if device.wait() != 0 or output != program.output:
                raise SystemExit(f"pool {program.arguments} printed\n{output}")
            Report.read(report.name).require_offloaded(CALLS)

    start = time.perf_counter()
    with ThreadPoolExecutor(len(pool)) as devices:
        list(devices.map(run_program, pool))
    return time.perf_counter() - start


def trial(pool: list[Program], state: Path, cpus: list[list[int]], policy: str,
          kill: bool) -> tuple[float, int]:
    """The pool's time on a new cluster, and how many calls its surviving nodes moved."""
    with contextlib.ExitStack() as stack:
        nats = stack.enter_context(Nats(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        nats.start()
        nodes = [stack.enter_context(node(nats.url, policy, own, state)) for own in cpus]
        wait_until(lambda: all(len(each.cluster()["nodes"]) == len(nodes) for each in nodes),
                   "the nodes to meet")
        seconds = finish_pool(pool, nodes[-1], nodes.pop(1) if kill else None)
        moves = sum(each.cluster()["calls_moved"] for each in nodes)
    return seconds, moves


def share_cpus(counts: list[int]) -> list[list[int]]:
    """Gives each node its processors, and keeps this process to the rest."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) > sum(counts):
        os.sched_setaffinity(0, cpus[sum(counts):])
    else:
        print(f"With {len(cpus)} cores the nodes overlap, so these times mean little.\n")
    return [sorted({cpus[(sum(counts[:i]) + k) % len(cpus)] for k in range(count)})
            for i, count in enumerate(counts)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, nargs=3, default=[1, 2, 4],
                        help="of each node; devices dial the last, and the second is killed")
    parser.add_argument("--programs", type=int, default=60)
    parser.add_argument("--work", type=float, default=14, help="the pool's seconds on one core")
    parser.add_argument("--seeds", type=int, default=3, help="orders of the pool")
    parser.add_argument("--budget", type=float, default=math.inf,
                        help="start no order that is expected to end after this many seconds")
    options = parser.parse_args()
    start = time.monotonic()

    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        cpus = share_cpus(options.cores)
        units = unit_seconds(state)
        trials: dict[tuple[str, bool], list[tuple[float, int]]] = {}
        for seed in range(options.seeds):
            if seed > 0 and (time.monotonic() - start) * (seed + 1) / seed > options.budget:
                break
            pool = draw_pool(seed, options.programs, options.work, units)
            for kill in (False, True):
                for policy in POLICIES:
                    trials.setdefault((policy, kill), []).append(
                        trial(pool, state, cpus, policy, kill))

    def summary(policy: str, kill: bool) -> list[object]:
        seconds, moves = zip(*trials[policy, kill])
        return [statistics.fmean(seconds), " ".join(f"{each:.2f}" for each in seconds),
                round(statistics.fmean(moves))]

    print(f"{options.programs} programs of {CALLS} calls, about {options.work:g} s of one core, on "
          f"nodes of {options.cores} cores. Every output was right, and no call fell back.\n")
    print(table(["Policy", "Seconds", "Each order", "Calls moved", "Seconds, one node killed",
                 "Each order", "Calls moved"],
                [[policy, *summary(policy, False), *summary(policy, True)] for policy in POLICIES]))


if __name__ == "__main__":
    main()
