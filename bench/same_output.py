#!/usr/bin/env python3
"""Checks that ready-built modules print the same bytes locally and offloaded, on both streams.

Build a PolyBench/C kernel with -DPOLYBENCH_DUMP_ARRAYS, programs/exact_print.c and
-Wl,--wrap=fprintf, so that its dump has every bit. CoreMark, as coremark.wasm, prints times. It
must give the checksums of a short local run, and validate itself, which takes a run of over 10 s.
"""

import argparse
import re
from pathlib import Path

from harness import FERRY, Command, Finished, run, run_reported, table
from offloading import cpu_server
from suites import arguments_of


def locally(module: Path, arguments: Command = ()) -> Finished:
    return run([FERRY, "run", "--offload", "never", module, *arguments])


def offloaded(server: str, only: str, module: Path,
              arguments: Command = ()) -> tuple[Finished, int]:
    done, report = run_reported(["--server", server, "--offload", "always", "--only", only],
                                module, arguments)
    report.require_offloaded()
    if report.total("local_calls") != 0:
        raise SystemExit(f"{module} ran some calls of {only} on the device")
    return done, report.total("offloaded_calls")


def check_dump(server: str, only: str, module: Path) -> list[object]:
    local = locally(module)
    if not local.out + local.err:
        raise SystemExit(f"{module} prints nothing, so there is nothing to compare")
    remote, calls = offloaded(server, only, module)
    if (local.out, local.err) != (remote.out, remote.err):
        raise SystemExit(f"{module} prints something else when it is offloaded")
    return [module.stem, calls, f"{len(local.out + local.err)} bytes"]


def check_coremark(server: str, module: Path) -> list[object]:
    def checksums(done: Finished) -> list[str]:
        return re.findall(r"(?:seedcrc|crclist|crcmatrix|crcstate) *: (\w+)", done.out)

    expected = checksums(locally(module, arguments_of(module.stem, 10)))
    # CoreMark's own choice of a length would be misled by the wait for the compiler.
    iterations = 1000
    while True:
        remote, calls = offloaded(server, "iterate", module, arguments_of(module.stem, iterations))
        if "Must execute for at least 10 secs" not in remote.out:
            break
        iterations = int(iterations * max(1.2, 13 / remote.seconds))
    if checksums(remote) != expected or "Correct operation validated" not in remote.out:
        raise SystemExit(f"{module} does not validate when it is offloaded:\n{remote.out}")
    return [module.stem, calls, f"{len(expected)} checksums, validated"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="+", type=Path)
    parser.add_argument("--only", default="kernel_*", help="the functions that must be offloaded")
    options = parser.parse_args()
    with cpu_server() as server:
        rows = [check_coremark(server, module) if module.stem == "coremark"
                else check_dump(server, options.only, module) for module in options.modules]
    print(table(["module", "offloaded calls", "identical"], rows))


if __name__ == "__main__":
    main()
