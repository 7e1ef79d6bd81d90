"""Carries connections to a server on loopback, and spoils one when asked."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

# Gets the bytes from the chosen one on, and gives what travels in their place, or None to hang up.
Harm = Callable[[bytes], bytes | None]


def cut(_: bytes) -> None:
    return None


def stall(seconds: float) -> Harm:
    def harm(rest: bytes) -> bytes:
        time.sleep(seconds)
        return rest
    return harm


def flip(bit: int) -> Harm:
    return lambda rest: bytes([rest[0] ^ 1 << bit]) + rest[1:]


def drop(rest: bytes) -> bytes:
    return rest[1:]


def repeat(rest: bytes) -> bytes:
    return rest + rest


@dataclass
class Ambush:
    harm: Harm
    upward: bool
    bytes_left: int
    sprung: threading.Event = field(default_factory=threading.Event)


class FaultyLink:
    """Its threads last as long as the process."""

    def __init__(self, server: Callable[[], str]) -> None:
        self.server = server
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.lock = threading.Lock()
        self.ambush: Ambush | None = None
        threading.Thread(target=self.accept, daemon=True).start()

    def spoil(self, harm: Harm, upward: bool, after_bytes: int, patience: float) -> bool:
        """Waits until so many more bytes have gone that way, and the harm begins."""
        ambush = self.ambush = Ambush(harm, upward, after_bytes)
        return ambush.sprung.wait(patience)

    def accept(self) -> None:
        while True:
            device = self.listener.accept()[0]
            threading.Thread(target=self.join, args=[device], daemon=True).start()

    def join(self, device: socket.socket) -> None:
        host, port = self.server().split(":")
        with device, contextlib.suppress(OSError), \
                socket.create_connection((host, int(port))) as server:
            for end in (device, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=self.carry, args=[server, device, False], daemon=True)
            back.start()
            self.carry(device, server, True)
            back.join()

    def carry(self, source: socket.socket, sink: socket.socket, upward: bool) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if (ambush := self.spring(upward, len(data))) is None:
                    sink.sendall(data)
                    continue
                sink.sendall(data[:ambush.bytes_left])
                if (rest := ambush.harm(data[ambush.bytes_left:])) is None:
                    break
                sink.sendall(rest)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def spring(self, upward: bool, count: int) -> Ambush | None:
        with self.lock:
            ambush = self.ambush
            if ambush is None or ambush.upward != upward:
                return None
            if ambush.bytes_left >= count:
                ambush.bytes_left -= count
                return None
            self.ambush = None
        ambush.sprung.set()
        return ambush
