#!/usr/bin/env python3
"""Measures the VM's size, its cost for hello world, and how loading grows with a module's size.

Needs binutils and GNU time. Ends with status 1 if a figure is over its limit.
"""

import argparse
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from harness import BUILD, FERRY, Command, medians, run, table
from offloading import module

# The decoder, validator, interpreter and WASI, with a small main function.
INTERPRETER = BUILD / "lib" / "ferry" / "ferry-watch-writes"
MAX_INTERPRETER_KIB = 500
# The same with OpenMP, the native tier and the C API, but without the offload client.
VM = BUILD / "examples" / "ferry-embed-example"
MAX_VM_KIB = 740
MAX_HELLO_MB = 7
MAX_HELLO_RATIO = 3
# How much dearer a megabyte may be in the largest module than in one an eighth of its size.
MAX_GROWTH = 2

# (loop (i32.store (local.get 0) (i32.add (i32.load offset=4 (local.get 0)) (local.get 1)))
#       (br_if 0 (i32.lt_s (local.tee 1 (i32.add (local.get 1) (i32.const 1))) (i32.const 0))))
LOOP = bytes.fromhex("0340 2000 2000 280204 2001 6a 360200 2001 4101 6a 2201 4100 48 0d00 0b")
TWO_LOCALS = bytes.fromhex("01 027f")
END = b"\x0b"
CALL = b"\x10"


def leb(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + leb(number >> 7)


def sized(content: bytes) -> bytes:
    return leb(len(content)) + content


def section(identifier: int, items: list[bytes]) -> bytes:
    return bytes([identifier]) + sized(leb(len(items)) + b"".join(items))


def large_module(size: int, function_size: int, calls_all: bool) -> bytes:
    """A WASI command of about `size` bytes, nearly all of it code."""
    body = sized(TWO_LOCALS + LOOP * (function_size // len(LOOP)) + END)
    return command_module([body] * max(1, size // len(body)), calls_all)


def command_module(bodies: list[bytes], calls_all: bool) -> bytes:
    """A WASI command with one page of memory, whose functions take and return nothing."""
    count = len(bodies)
    calls = b"".join(CALL + leb(index) for index in range(count)) if calls_all else b""
    return (b"\0asm\1\0\0\0"
            + section(1, [bytes.fromhex("600000")])
            + section(3, [b"\0"] * (count + 1))
            + section(5, [bytes.fromhex("0001")])
            + section(7, [sized(b"_start") + b"\0" + leb(count), sized(b"memory") + b"\2\0"])
            + section(10, [*bodies, sized(b"\0" + calls + END)]))


def peak_mb(command: Command, env: Mapping[str, str] | None = None) -> float:
    # A child of this process would start out with Python's own peak.
    return int(run(["time", "--format=%M", *command], env).err.split()[-1]) * 1024 / 1e6


def milliseconds(command: Command) -> float:
    return 1000 * run(command).seconds


def stripped_kib(program: Path, folder: Path) -> float:
    run(["strip", "-o", folder / "stripped", program])
    return (folder / "stripped").stat().st_size / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hello", type=Path, nargs="?",
                        help="hello world as a module; by default, programs/hello.c")
    parser.add_argument("--wasm3", type=Path, help="the wasm3 program")
    parser.add_argument("--largest", type=float, default=20, metavar="MB")
    options = parser.parse_args()

    greeter = options.hello or module("hello")
    hello: dict[str, Command] = {"Ferry": [FERRY, "run", greeter]}
    if options.wasm3:
        hello["wasm3"] = [options.wasm3, greeter]
    cases: dict[str, Callable[[], float]] = {
        name: partial(milliseconds, command) for name, command in hello.items()}
    start = medians(cases, 101)
    loads: list[list[object]] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        figures: list[tuple[str, float, int | None]] = [
            ("interpreter and WASI, stripped, KiB", stripped_kib(INTERPRETER, folder),
             MAX_INTERPRETER_KIB),
            ("VM without the offload client, stripped, KiB", stripped_kib(VM, folder), MAX_VM_KIB),
            ("`ferry`, with it and the C++ library, stripped, KiB", stripped_kib(FERRY, folder),
             None),
            ("hello world, peak MB", peak_mb(hello["Ferry"]), MAX_HELLO_MB),
            ("hello world, ms", start["Ferry"], None)]
        if options.wasm3:
            figures += [
                ("hello world on wasm3, peak MB", peak_mb(hello["wasm3"]), None),
                ("hello world on wasm3, ms", start["wasm3"], None),
                ("hello world, Ferry / wasm3", start["Ferry"] / start["wasm3"], MAX_HELLO_RATIO)]

        generated = folder / "large.wasm"
        for title, function_size, calls_all in [("none called", 500, False),
                                                ("all called", 500, True),
                                                ("one function", None, True)]:
            per_mb = []
            for megabytes in [options.largest / part for part in (8, 4, 2, 1)]:
                size = int(megabytes * 1e6)
                generated.write_bytes(large_module(size, function_size or size, calls_all))
                time = 1000 * min(run([FERRY, "run", generated]).cpu_seconds for _ in range(3))
                memory = peak_mb([FERRY, "run", generated])
                per_mb.append((time / megabytes, memory / megabytes))
                loads.append([title, megabytes, time, memory, *per_mb[-1]])
            for what, small, large in zip(["time", "memory"], per_mb[0], per_mb[-1]):
                figures.append((f"{what} per MB, largest / smallest, {title}", large / small,
                                MAX_GROWTH))

    print(table(["figure", "measured", "limit"], [[a, b, c or ""] for a, b, c in figures]))
    print()
    print(table(["functions", "module MB", "CPU ms", "peak MB", "ms per MB", "peak per MB"],
                loads))
    if over := [title for title, value, limit in figures if limit and value > limit]:
        raise SystemExit(f"over the limit: {'; '.join(over)}")


if __name__ == "__main__":
    main()
