#!/usr/bin/env python3
"""Minimal against full synchronisation on a simulated link, and what tracking costs the device."""

import argparse
import functools
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import FERRY, Command, Report, interleave, started, table
from offloading import LINKS, cpu_server, module, offloaded, shaped, wire_bytes

PROGRAMS: dict[str, Command] = {"primes": [200000, 10], "perfect": [5000, 10],
                                "bubble_sort": [3000, 10]}
MEBIBYTES = 64


def compare_sync(server: str, link: str, repeats: int) -> None:
    rows = []
    with shaped(server, link) as address:
        for name, arguments in PROGRAMS.items():
            offloaded(server, name, arguments)
            samples = interleave({sync: functools.partial(offloaded, address, name, arguments,
                                                          ["--sync", sync])
                                  for sync in ("full", "minimal")}, repeats)
            full, minimal = (wire_bytes(runs[0][1]) for runs in samples.values())
            slow, quick = (statistics.median(done.seconds for done, _ in runs)
                           for runs in samples.values())
            rows.append([" ".join([name, *map(str, arguments)]), full, minimal,
                         f"{1 - minimal / full:.1%}", slow, quick, f"{1 - quick / slow:.0%}"])
    print(table([f"on {link}", "full, bytes", "minimal, bytes", "saved", "full, s", "minimal, s",
                 "saved"], rows))


def rewrite(server: str, mode: str) -> tuple[float, float]:
    """The seconds of rewriter.c's local work, and the mebibytes that the device then holds."""
    with tempfile.NamedTemporaryFile() as report:
        command: Command = [FERRY, "run", "--server", server, "--offload", mode, "--report",
                            report.name, module("rewriter"), MEBIBYTES, 3]
        with started(command, stdin=subprocess.PIPE) as device:
            assert device.stdout is not None
            seconds = float(device.stdout.readline())
            resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{device.pid}/status").read_text())
            device.communicate()
        Report.read(report.name).require_offloaded(3 if mode == "always" else 0)
    assert resident is not None
    return seconds, int(resident[1]) / 1024


def tracking_cost(server: str, repeats: int) -> None:
    samples = interleave({mode: functools.partial(rewrite, server, mode)
                          for mode in ("never", "always")}, 2 * repeats + 1)
    plain, tracked = ([statistics.median(column) for column in zip(*runs)]
                      for runs in samples.values())
    print(table([f"rewriting {MEBIBYTES} MiB", "untracked", "tracked", "cost"],
                [["seconds", plain[0], tracked[0], f"{tracked[0] / plain[0] - 1:+.1%}"],
                 ["resident MiB", plain[1], tracked[1],
                  f"{(tracked[1] - plain[1]) / MEBIBYTES:+.1%} of the program's"]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--link", choices=LINKS, default="Wi-Fi")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with cpu_server() as server:
        compare_sync(server, options.link, options.repeats)
        print()
        tracking_cost(server, options.repeats)


if __name__ == "__main__":
    main()
