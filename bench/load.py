#!/usr/bin/env python3
"""Many small programs on one server, each calling once a second, under TLS with a token.

Each program is a `ferry run` of its own on this machine. Every result is compared with gcc's, and
every call must have run on the server. Only root may read a worker's memory figures.
"""

import argparse
import contextlib
import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import FERRY, Report, run, run_reported, started, table
from hosted import HostedServer
from offloading import module, native

STARTS_A_SECOND = 25


def pss_kilobytes(process: int) -> int:
    found = re.search(r"^Pss: +(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text(), re.M)
    return int(found[1]) if found else 0


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def sample(server: HostedServer, moment: str) -> list[object]:
    processes = server.processes()
    megabytes = {name: sum(map(pss_kilobytes, ids)) * 1024 / 1e6 for name, ids in processes.items()}
    workers = len(processes["ferry-worker"])
    door, working = megabytes.pop("ferry-serve"), megabytes.pop("ferry-worker", 0.0)
    others = float(sum(megabytes.values()))
    return [moment, workers, f"{door:.1f}", f"{working:.1f}", f"{others:.1f}",
            (door + working + others) / max(workers, 1),
            sum(cpu_seconds(process) for ids in processes.values() for process in ids)]


def watch_until(moment: float) -> None:
    """A machine that cannot keep up with the programs is not left to struggle."""
    while time.time() < moment:
        if os.getloadavg()[0] > 200:
            raise SystemExit("this machine is overloaded; the programs need two idle cores")
        sleep_until(min(moment, time.time() + 2))


def sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.time()))


def call_times(folder: Path, seed: int, calls: int) -> list[int]:
    """Checks one program's run, and gives the microseconds of its calls but the first."""
    lines = [line.split() for line in (folder / f"{seed}.out").read_text().splitlines()]
    if [line[0] for line in lines] != run([native("ticker"), seed, 0, calls]).out.split()[::2]:
        raise SystemExit(f"program {seed} printed wrong results")
    Report.read(folder / f"{seed}.json").require_offloaded(calls + 1)
    return [int(line[1]) for line in lines[1:]]


def measure(server: HostedServer, folder: Path, programs: int, seconds: int) -> None:
    flags = ["--server", server.address, *server.device_flags, "--offload", "always", "--only",
             "digest", "--server-timeout", "30"]
    run_reported(flags, module("ticker"), [0, 0, 1])[1].require_offloaded()
    now = time.time()
    begin = int(now + programs / STARTS_A_SECOND) + 10
    with contextlib.ExitStack() as stack:
        devices = []
        for seed in range(programs):
            sleep_until(now + seed / STARTS_A_SECOND)
            with (folder / f"{seed}.out").open("w") as out:
                devices.append(stack.enter_context(started(
                    [FERRY, "run", *flags, "--report", folder / f"{seed}.json", module("ticker"),
                     seed, begin, seconds], stdout=out)))
        watch_until(begin - 3)
        rows = [sample(server, "connected")]
        for elapsed in (seconds * fifth // 5 for fifth in range(1, 5)):
            watch_until(begin + elapsed)
            rows.append(sample(server, f"after {elapsed} s"))
        watch_until(begin + seconds + 0.5)
        rows.append(sample(server, f"after {seconds} s, idle"))
        print(table(["server's PSS", "programs", "gateway MB", "workers MB", "others MB",
                     "MB a program", "CPU seconds"], rows), flush=True)
        if any(device.wait(120) != 0 for device in devices):
            raise SystemExit("a program failed")

    times = [us / 1000 for seed in range(programs) for us in call_times(folder, seed, seconds)]
    marks = statistics.quantiles(times, n=1000, method="inclusive")
    print()
    print(table(["right, offloaded calls", "p50 ms", "p90 ms", "p99 ms", "p99.9 ms", "max ms"],
                [[len(times), marks[499], marks[899], marks[989], marks[998], max(times)]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--cores", type=int, default=2, help="for server and programs together")
    parser.add_argument("flags", nargs="*", help="for the server, after --")
    options = parser.parse_args()
    if os.geteuid() != 0:
        raise SystemExit("only root can read the memory figures of sandboxed workers")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:options.cores])
    with tempfile.TemporaryDirectory() as folder:
        server = HostedServer(Path(folder))
        try:
            server.start(options.flags)
            measure(server, Path(folder), options.programs, options.seconds)
        finally:
            server.kill()
            warnings = [line for line in server.log.read_text().splitlines() if " warning " in line]
            print(*warnings[:20], sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main()
