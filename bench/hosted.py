"""A server that is set up as for the public, for benchmarks that watch or harm its processes."""

import json
import os
import re
import ssl
import subprocess
from collections import defaultdict
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

from harness import FERRY, ROOT, Command, run


def start(command: Command, **options: Any) -> "subprocess.Popen[str]":
    return subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, text=True,
                            **options)


def build_native(name: str, folder: Path) -> Path:
    """gcc's build of one of the benchmarks' programs, which says what the right output is."""
    run(["gcc", "-O2", ROOT / "bench" / "programs" / f"{name}.c", "-o", folder / name])
    return folder / name


class HostedServer:
    """`ferry serve` on loopback, with TLS and a token. It keeps its port when it is restarted."""

    def __init__(self, folder: Path) -> None:
        self.state = folder / "state"
        self.log = folder / "server.log"
        printed = run([FERRY, "serve", "--init", "--state", self.state]).out
        found = re.search(r"FERRY_TOKEN=(\S+) .* --fingerprint (\S+)", printed)
        assert found is not None
        self.token = found[1]
        self.device_flags = ["--token", found[1], "--fingerprint", found[2]]
        self.address = "127.0.0.1:0"
        self.http = ""
        self.process: subprocess.Popen[str] | None = None
        self.trust = ssl.create_default_context(cafile=self.state / "access" / "certificate.pem")

    def start(self, flags: Command) -> None:
        with self.log.open("a") as log:
            self.process = start([FERRY, "serve", "--state", self.state, "--listen", self.address,
                                  "--http", "127.0.0.1:0", *flags],
                                 stdout=subprocess.PIPE, stderr=log)
        assert self.process.stdout is not None
        lines = [self.process.stdout.readline() for _ in range(2)]
        if not all(lines):
            raise SystemExit(f"ferry serve did not start:\n{self.log.read_text()[-2000:]}")
        self.address, self.http = (line.split()[-1] for line in lines)

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def status(self) -> dict[str, Any]:
        connection = HTTPSConnection(self.http, context=self.trust, timeout=60)
        try:
            connection.request("GET", "/status.json",
                               headers={"Authorization": f"Bearer {self.token}"})
            status: dict[str, Any] = json.load(connection.getresponse())
            return status
        finally:
            connection.close()

    def processes(self) -> dict[str, list[int]]:
        """The ids of the server and of its living children, by their names."""
        assert self.process is not None
        found = defaultdict(list, {"ferry-serve": [self.process.pid]})
        for entry in filter(str.isdigit, os.listdir("/proc")):
            try:
                name, _, rest = Path("/proc", entry, "stat").read_text().rpartition(") ")
            except OSError:
                continue
            state, parent = rest.split()[:2]
            if int(parent) == self.process.pid and state != "Z":
                found[name.partition("(")[2]].append(int(entry))
        return found
