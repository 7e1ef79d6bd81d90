"""How CoreMark and the PolyBench/C kernels are run, and what they print."""

import argparse
import re
from pathlib import Path

from harness import Command


def add_arguments(parser: argparse.ArgumentParser, iterations: int) -> None:
    parser.add_argument("modules", type=Path, metavar="MODULES")
    parser.add_argument("--only", default="*", metavar="GLOB", help="the programs to run")
    parser.add_argument("--jobs", type=int, default=1, help="how many programs to time at once")
    parser.add_argument("--iterations", type=int, default=iterations, help="CoreMark's")


def chosen_modules(options: argparse.Namespace) -> list[Path]:
    modules = sorted(options.modules.glob(f"{options.only}.wasm"))
    if not modules:
        raise SystemExit(f"{options.modules} has no {options.only}.wasm")
    return modules


def arguments_of(name: str, iterations: int) -> Command:
    """CoreMark takes the seeds of its performance run, and a length."""
    return [0, 0, "0x66", iterations] if name == "coremark" else []


def printed_result(name: str, output: str) -> str:
    """What is the same in every run. CoreMark prints times and its compiler beside checksums."""
    if name != "coremark":
        return output
    return "\n".join(line for line in output.splitlines() if "crc" in line)


def printed_seconds(name: str, output: str) -> float:
    if re.search(r"ERROR! \w+ crc", output):
        raise SystemExit(f"CoreMark computed a wrong checksum:\n{output}")
    found = re.search(r"Total time \(secs\): ([\d.]+)" if name == "coremark" else r"^([\d.]+)$",
                      output, re.MULTILINE)
    if not found:
        raise SystemExit(f"{name} printed no time:\n{output}")
    return float(found[1])
