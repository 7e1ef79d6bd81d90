"""Commands and servers for the tests in this folder. As a program, it checks a report on its
standard input."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build"))
os.environ.setdefault("FERRY_TIER", "interpreter")
os.environ.setdefault("FERRY_CACHE", str(BUILD / "tests/cache"))

Word = str | Path


def run(*command: Word, status: int = 0, **variables: str) -> subprocess.CompletedProcess[str]:
    """Runs a command that must end with `status`."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=600,
                          stdin=subprocess.DEVNULL, env=os.environ | variables)
    assert done.returncode == status, f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done


@contextmanager
def serving(ferry: Path, state: Path, *flags: str) -> Iterator[str]:
    """Gives the address of a server on loopback."""
    command: list[Word] = [ferry, "serve", "--listen", "127.0.0.1:0", "--state", state, "--place",
                           "cpu", "--forecast", "off", "--log", "off", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def require_offloaded(report: str) -> None:
    functions = json.loads(report)["functions"]
    assert any(function["offloaded_calls"] for function in functions), report
    assert not any(function["fallbacks"] for function in functions), report


if __name__ == "__main__":
    require_offloaded(sys.stdin.read())
