"""What the recipes of both libraries do: edit a source, and run the compiler."""
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The flags of all third-party code. No product is fused, as in `ferry cc`.
COMMON = ["--target=wasm32-wasip1", "-O2", "-DNDEBUG", "-w", "-ffp-contract=off", "-mbulk-memory",
          "-nostdlibinc"]


def edit(file: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, file.read_text(), flags=re.MULTILINE)
    if count == 0:
        sys.exit(f"{file} has nothing that matches {pattern}")
    file.write_text(text)


def run_all(commands: Iterable[list[str]], folder: Path) -> None:
    """Commands name their files relative to `folder`, so that no path gets into a library."""
    def run(command: list[str]) -> bool:
        return subprocess.run(command, cwd=folder).returncode == 0

    jobs = int(os.environ.get("FERRY_JOBS") or len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(jobs) as pool:
        if not all(list(pool.map(run, commands))):
            sys.exit("Cannot compile the sysroot.")
