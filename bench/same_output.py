#!/usr/bin/env python3
"""Checks that ready-built modules print the same bytes locally and offloaded, on both streams."""

import argparse
from pathlib import Path

from harness import FERRY, run, run_reported, serve, table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="+", type=Path)
    parser.add_argument("--only", default="kernel_*", help="the functions that must be offloaded")
    parser.add_argument("--cc", default="clang-19", help="the server's C compiler")
    options = parser.parse_args()
    rows = []
    with serve("--cc", options.cc, "--place", "cpu", "--log", "error") as server:
        for module in options.modules:
            local = run([FERRY, "run", module])
            remote, report = run_reported(
                ["--server", server, "--offload", "always", "--only", options.only], module)
            report.require_offloaded()
            if (local.out, local.err) != (remote.out, remote.err):
                raise SystemExit(f"{module} prints something else when it is offloaded")
            rows.append([module.stem, report.total("offloaded_calls"), len(local.out + local.err)])
    print(table(["module", "offloaded calls", "identical bytes"], rows))


if __name__ == "__main__":
    main()
