"""Servers that benchmarks watch, kill and restart: Ferry's, set up as for the public, and NATS."""

import contextlib
import json
import os
import re
import shutil
import ssl
from collections import defaultdict
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import Any

from harness import FERRY, Command, Process, next_address, run, started, wait_until

# Debian installs it in /usr/sbin, which only root's PATH has.
NATS_SERVER = shutil.which("nats-server") or shutil.which("/usr/sbin/nats-server")


def read_status(connection: HTTPConnection, token: str = "") -> dict[str, Any]:
    with contextlib.closing(connection):
        connection.request("GET", "/status.json",
                           headers={"Authorization": f"Bearer {token}"} if token else {})
        status: dict[str, Any] = json.load(connection.getresponse())
        return status


class Service(contextlib.ExitStack):
    """A process that lasts until `kill`, or the end of a `with`, and can be started again."""
    process: Process

    def launch(self, command: Command, **options: Any) -> None:
        self.process = self.enter_context(started(command, **options))
        self.callback(self.process.kill)

    def kill(self) -> None:
        self.close()


class Nats(Service):
    """nats-server on loopback. It keeps its port when it is restarted."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.port = "-1"

    def start(self) -> None:
        self.launch([NATS_SERVER or "nats-server", "-a", "127.0.0.1", "-p", self.port, "-js", "-sd",
                     self.folder, "-l", self.folder / "nats.log", "--ports_file_dir", self.folder])
        ports = self.folder / f"nats-server_{self.process.pid}.ports"
        wait_until(lambda: ports.exists() and ports.stat().st_size > 0, "nats-server to start")
        self.url: str = json.loads(ports.read_text())["nats"][0]
        self.port = self.url.rpartition(":")[2]


class HostedServer(Service):
    """`ferry serve` on loopback, with TLS and a token. It keeps its port when it is restarted."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.state = folder / "state"
        self.log = folder / "server.log"
        printed = run([FERRY, "serve", "--init", "--state", self.state]).out
        found = re.search(r"FERRY_TOKEN=(\S+) .* --fingerprint (\S+)", printed)
        assert found is not None
        self.token = found[1]
        self.device_flags = ["--token", found[1], "--fingerprint", found[2]]
        self.address = "127.0.0.1:0"
        self.http = ""
        self.trust = ssl.create_default_context(cafile=self.state / "access" / "certificate.pem")

    def start(self, flags: Command) -> None:
        with self.log.open("a") as log:
            self.launch([FERRY, "serve", "--state", self.state, "--listen", self.address, "--http",
                         "127.0.0.1:0", *flags], stderr=log)
        try:
            self.address, self.http = next_address(self.process), next_address(self.process)
        except SystemExit as failure:
            raise SystemExit(f"{failure}:\n{self.log.read_text()[-2000:]}") from None

    def status(self) -> dict[str, Any]:
        return read_status(HTTPSConnection(self.http, context=self.trust, timeout=60), self.token)

    def processes(self) -> dict[str, list[int]]:
        """The ids of the server and of its living children, by their names."""
        found = defaultdict(list, {"ferry-serve": [self.process.pid]})
        for entry in filter(str.isdigit, os.listdir("/proc")):
            try:
                name, _, rest = Path("/proc", entry, "stat").read_text().rpartition(") ")
            except OSError:
                continue
            name, fields = name.partition("(")[2], rest.split()
            state, parent, threads = fields[0], int(fields[1]), int(fields[17])
            if parent == self.process.pid and state != "Z":
                # A worker that serves a program has several threads.
                spare = name == "ferry-worker" and threads == 1
                found["spare worker" if spare else name].append(int(entry))
        return found
