#!/usr/bin/env python3
"""The balancer on pools of jobs, and the splitter on one loop, in a real server."""

import argparse
import contextlib
import csv
import json
import random
import shutil
import socket
import statistics
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import harness
import offloading

CORPUS = harness.BUILD / "lib" / "ferry" / "corpus.wasm"
SHIPPED = harness.ROOT / "server" / "schedule" / "shipped"
THREADS = ("--mapping", "threads")
GPU = ("--place", "opencl")
# More would make a pool a test of the link.
MAX_JOB_BYTES = 4 << 20
# The least seconds that a loop takes in each kind of pool: on its better device, and on its worse.
SHORTEST_LOOPS = {"short": (150e-6, 0.0), "long": (0.0, 1e-3)}
SPLIT_KERNELS = ("near_windows", "far_windows", "sieve", "knapsacks")


@dataclass(frozen=True)
class Job:
    kernel: str
    size: int
    passes: int


@dataclass(frozen=True)
class Server:
    address: str
    http_port: int

    def run(self, module: Path, function: str, arguments: harness.Command,
            calls: int = 1) -> tuple[str, harness.Report]:
        flags = ["--server", self.address, "--offload", "always", "--only", function]
        done, report = harness.run_reported(flags, module, arguments)
        report.require_offloaded(calls)
        return done.out, report

    def run_job(self, job: Job) -> harness.Report:
        return self.run(CORPUS, job.kernel, [job.kernel, job.passes, job.size, 1])[1]

    def warm_up(self, jobs: list[Job]) -> None:
        """Until their code is compiled and their kernels are built."""
        with ThreadPoolExecutor(len(jobs)) as clients:
            while any("being built" in json.dumps(report.content)
                      for report in list(clients.map(self.run_job, jobs))):
                time.sleep(0.1)

    def run_pool(self, jobs: list[Job]) -> float:
        """Starts all the clients at once. Returns the time until the last has ended."""
        start = time.perf_counter()
        with ThreadPoolExecutor(len(jobs)) as clients:
            list(clients.map(self.run_job, jobs))
        return time.perf_counter() - start

    def scheduling(self) -> Any:
        with urllib.request.urlopen(f"http://127.0.0.1:{self.http_port}/status.json") as reply:
            return json.load(reply)["scheduling"]

    def joules(self) -> list[float]:
        """For each device, or none while they are starting."""
        return [entry["joules"] for entry in self.scheduling()["processors"]]

    def split_gaps(self) -> list[float]:
        """For each of the latest splits between two devices, by what part one took longer."""
        for _ in range(2):
            self.next_reading()
        shares = [choice["actual_seconds"] for choice in self.scheduling()["choices"]
                  if choice["basis"] == "split"]
        return [max(pair) / min(pair) - 1 for pair in zip(shares[::-2], shares[-2::-2])]

    def next_reading(self) -> tuple[float, list[float]]:
        """Waits for the server to read its meters, and says when it did."""
        before = self.joules()
        for _ in range(6000):
            if (now := self.joules()) != before:
                return time.perf_counter(), now
            time.sleep(0.005)
        raise SystemExit("the server has no device to place loops on")

    def measure_pool(self, jobs: list[Job]) -> tuple[float, list[float]]:
        """The makespan, and each device's joules in that time."""
        quiet, first = self.next_reading()
        self.next_reading()
        start, before = self.next_reading()
        makespan = self.run_pool(jobs)
        end, after = self.next_reading()
        idle = (end - start - makespan) / (start - quiet)
        return makespan, [c - b - (b - a) * idle for a, b, c in zip(first, before, after)]


@dataclass(frozen=True)
class Machine:
    state: Path
    flags: list[str]

    @contextlib.contextmanager
    def serve(self, *flags: str) -> Iterator[Server]:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        with harness.serve("--log", "warning", "--http", f"127.0.0.1:{port}", "--max-calls", 256,
                           *self.flags, *flags, state=self.state) as address:
            server = Server(address, port)
            server.next_reading()
            yield server


def draw_pool(measurements: Path, seed: int, count: int, seconds: float,
              shortest: tuple[float, float]) -> list[Job]:
    """Half of the jobs are of a kernel and size that was measured to suit the threads, and half of
    one that suits the GPU. Each repeats its loop to take the worse device about `seconds`."""
    times: dict[tuple[str, int], list[float]] = {}
    with measurements.open(newline="") as file:
        for row in csv.DictReader(file):
            if float(row["bytes"]) <= MAX_JOB_BYTES and row["passes"] == "1":
                times.setdefault((row["kernel"], int(row["size"])), []).append(
                    float(row["run_seconds"]))
    dice = random.Random(seed)
    jobs = []
    for side in (0, 1):
        largest = {kernel: (size, max(both)) for (kernel, size), both in sorted(times.items())
                   if shortest[0] < both[side] < both[1 - side] > shortest[1]}
        for kernel in dice.choices(list(largest), k=(count + side) // 2):
            size, once = largest[kernel]
            jobs.append(Job(kernel, size, max(round(dice.uniform(0.5, 1.5) * seconds / once), 1)))
    dice.shuffle(jobs)
    return jobs


def lower_bound(times: list[tuple[float, float]]) -> float:
    """For two devices that each run one job at a time, if jobs could be divided freely."""
    on_threads, on_gpu = 0.0, sum(gpu for _, gpu in times)
    for threads, gpu in sorted(times, key=lambda pair: pair[0] / pair[1]):
        part = min((on_gpu - on_threads) / (threads + gpu), 1)
        on_threads, on_gpu = on_threads + part * threads, on_gpu - part * gpu
    return on_gpu


def pools(machine: Machine, named: dict[str, list[Job]]) -> None:
    drawn = list(named.values())
    brief = list({replace(job, passes=3) for jobs in drawn for job in jobs})
    alone: dict[Job, list[float]] = {job: [] for jobs in drawn for job in jobs}
    policies: dict[str, tuple[str, ...]] = {"CPU only": THREADS, "GPU only": GPU}
    for objective in ("time", "energy"):
        policies[f"classifier, {objective}"] = ("--objective", objective, "--mapping", "classifier",
                                                "--split", "never")
        policies[f"balancer, {objective}"] = ("--objective", objective)
    results = {}
    for name, flags in policies.items():
        with machine.serve(*flags) as server:
            server.warm_up(brief)
            if "energy" in flags:
                time.sleep(2)  # It learns what its devices draw while idle.
            for job in alone if flags in (THREADS, GPU) else ():
                alone[job].append(server.run_job(job).total("server_seconds"))
            results[name] = [server.measure_pool(jobs) for jobs in drawn]

    for place, (title, jobs) in enumerate(named.items()):
        times = [(alone[job][0], alone[job][1]) for job in jobs]
        bound = lower_bound(times)
        print(f"{title}: {len(jobs)} jobs of {len({job.kernel for job in jobs})} kernels, "
              f"{sum(a < b for a, b in times)} of them quicker on the threads. "
              f"The lower bound is {bound:.2f} s.\n")
        runs = {name: each[place] for name, each in results.items()}
        print(harness.table(
            ["Mapping", "Makespan, s", "over the bound", "over the balancer's", "CPU, J", "GPU, J",
             "Both", "over the balancer's"],
            [[name, seconds, seconds / bound, seconds / runs["balancer, time"][0], joules[0],
              sum(joules[1:]), sum(joules), sum(joules) / sum(runs["balancer, energy"][1])]
             for name, (seconds, joules) in runs.items()]), "\n", flush=True)


def splits(machine: Machine, module: Path, count: int) -> None:
    """The server learns in a first run of each kernel, and the second is timed."""
    calls = 24
    rows: dict[str, list[object]] = {kernel: [kernel] for kernel in SPLIT_KERNELS}
    digests: dict[str, str] = {}
    for flags in (THREADS, GPU, ()):
        shutil.rmtree(machine.state / "schedule" / "history", ignore_errors=True)
        with machine.serve(*flags) as server:
            for kernel, row in rows.items():
                while "being built" in json.dumps(
                        server.run(module, kernel, [kernel, 64, 1])[1].content):
                    time.sleep(0.1)
                split_calls = []
                for number in (3 if flags else calls, calls):
                    out, report = server.run(module, kernel, [kernel, count, number], number)
                    if digests.setdefault(kernel, out) != out:
                        raise SystemExit(f"{kernel} printed {out} and {digests[kernel]}")
                    split_calls.append(max((choice["loops"] for choice
                                            in report.functions[kernel]["choices"]
                                            if choice["basis"] == "split"), default=0))
                row.append(1e3 * report.total("server_seconds") / calls)
                if not flags:
                    gaps = server.split_gaps() if split_calls[-1] else []
                    row += [" and ".join(map(str, split_calls)),
                            f"{statistics.median(gaps):.1%}" if gaps else ""]
    print(harness.table(["Kernel", "Threads, ms", "GPU", "--place auto",
                         f"Split, of {calls} and {calls} calls", "Finish times apart"],
                        rows.values()), "\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("pools", "splits"))
    parser.add_argument("--calibration", type=Path, default=SHIPPED,
                        help="the folder with model.json and measurements.csv")
    parser.add_argument("--pools", type=int, default=2, help="of each kind")
    parser.add_argument("--loops", nargs="+", choices=SHORTEST_LOOPS, default=list(SHORTEST_LOOPS),
                        help="the kinds of pool")
    parser.add_argument("--jobs", type=int, default=34)
    parser.add_argument("--job-seconds", type=float, default=0.2)
    parser.add_argument("--small", action="store_true", help="a short loop to split")
    parser.add_argument("server_flags", nargs="*", help="after --, for `ferry serve`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as state:
        machine = Machine(Path(state), options.server_flags)
        shutil.copytree(options.calibration, machine.state / "schedule")
        if options.only != "pools":
            splits(machine, offloading.module("splits"), 1 << (9 if options.small else 18))
        if options.only != "splits":
            pools(machine, {
                f"Pool {seed} of {kind} loops":
                draw_pool(options.calibration / "measurements.csv", seed, options.jobs,
                          options.job_seconds, SHORTEST_LOOPS[kind])
                for kind in options.loops for seed in range(1, options.pools + 1)})


if __name__ == "__main__":
    main()
