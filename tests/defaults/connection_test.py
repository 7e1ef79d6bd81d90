"""The device's connection. Every test runs in a network namespace of its own, whose one interface
also has an address that is not loopback, so that nothing can leave the machine."""

import ctypes
import fcntl
import json
import os
import re
import select
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("BUILD", HERE.parents[1] / "build")).resolve()
FERRY = BUILD / "bin/ferry"
NAMESPACE = ["unshare", "--map-root-user", "--net"]
SKIPPED = 77
# It is reserved for documentation, and here it stands for another machine.
AFAR = "192.0.2.1"
NAME = "nodes.test"
PATIENT = ("--server-timeout", "60")

Word = str | Path


def output_of(*command: Word) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def resolving(*addresses: str, name: str = NAME, delay: int = 0) -> dict[str, str]:
    """The variables under which a name has these addresses."""
    return {"LD_PRELOAD": str(BUILD / "tests/defaults/libmock_resolver.so"), "MOCK_NAME": name,
            "MOCK_ADDRESSES": " ".join(addresses), "MOCK_DELAY": str(delay)}


def address_of(listener: socket.socket) -> str:
    return "{}:{}".format(*listener.getsockname())


def was_dialled(listener: socket.socket) -> bool:
    return bool(select.select([listener], [], [], 0)[0])


def field(number: int, content: bytes) -> bytes:
    """A short field of bytes, as Protocol Buffers encode it."""
    return bytes([number << 3 | 2, len(content)]) + content


class Ran(NamedTuple):
    offloaded_calls: int
    fallbacks: int
    problem: str

    @staticmethod
    def from_report(text: str | bytes) -> "Ran":
        report = json.loads(text)
        return Ran(sum(function["offloaded_calls"] for function in report["functions"]),
                   sum(function["fallbacks"] for function in report["functions"]),
                   report["problem"])


SERVED = Ran(1, 0, "")


class Case(unittest.TestCase):
    folder: Path
    module: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.module = cls.folder / "upload.wasm"
        output_of(FERRY, "cc", "-O2", HERE / "programs/upload.c", "-o", cls.module)
        os.environ["FERRY_STATE"] = str(cls.folder / "state")

    def serve(self, host: str, *flags: Word) -> str:
        server = self.enterContext(subprocess.Popen(
            [FERRY, "serve", "--listen", f"{host}:0", "--place", "cpu", "--forecast", "off",
             "--log", "error", *flags], stdout=subprocess.PIPE, text=True))
        self.addCleanup(server.kill)
        assert server.stdout
        return server.stdout.readline().split()[-1]

    def set_up_hosting(self) -> tuple[Path, str, str]:
        """Gives a new state, its token and its fingerprint."""
        state = Path(tempfile.mkdtemp(dir=self.folder))
        printed = output_of(FERRY, "serve", "--init", "--state", state)
        token, pin = re.findall(r"FERRY_TOKEN=(\S+) .* --fingerprint (\S+)", printed)[0]
        return state, token, pin

    def listen(self, host: str = "127.0.0.1", backlog: int = 64) -> socket.socket:
        """Connections to it succeed, and hear nothing."""
        return self.enterContext(socket.create_server((host, 0), backlog=backlog))

    def command(self, server: str, *flags: Word) -> list[Word]:
        return [FERRY, "run", "--server", server, "--offload", "always", "--only", "sum",
                "--report", self.folder / "report.json", *flags, self.module]

    def report(self) -> Ran:
        return Ran.from_report((self.folder / "report.json").read_text())

    def device(self, server: str, *flags: Word, variables: dict[str, str] | None = None,
               mebibytes: int = 1) -> Ran:
        done = subprocess.run([*self.command(server, *flags), str(mebibytes)], text=True,
                              stdin=subprocess.DEVNULL, capture_output=True,
                              env=os.environ | (variables or {}))
        self.assertEqual((done.returncode, done.stdout), (0, "right\n"), done.stderr)
        return self.report()


class ClearText(Case):
    def assert_withheld(self, ran: Ran, listener: socket.socket) -> None:
        self.assertEqual(ran.offloaded_calls, 0)
        self.assertRegex(ran.problem, rf"{AFAR} is not a loopback address.*--insecure")
        self.assertFalse(was_dialled(listener))

    def answer_once(self, message: bytes) -> str:
        """The address of a node that answers one hello with this, and then is gone."""
        listener = self.listen()

        def answer() -> None:
            with listener.accept()[0] as device:
                listener.close()
                device.recv(4096)
                device.sendall(struct.pack("<I", len(message)) + message)

        address = address_of(listener)
        threading.Thread(target=answer, daemon=True).start()
        return address

    def test_the_resolved_address_is_judged(self) -> None:
        afar = self.listen(AFAR)
        port = afar.getsockname()[1]
        for host in [AFAR, f"[::ffff:{AFAR}]", "localhost"]:
            variables = resolving(address_of(afar), name="localhost")
            self.assert_withheld(self.device(f"{host}:{port}", variables=variables), afar)
        near = self.serve("127.0.0.2")
        both = resolving(address_of(afar), near)
        self.assertEqual(self.device(f"{NAME}:1", *PATIENT, variables=both), SERVED)
        self.assertFalse(was_dialled(afar))

    def test_insecure_or_tls_reaches_beyond_loopback(self) -> None:
        self.assertEqual(self.device(self.serve(AFAR, "--insecure"), *PATIENT, "--insecure"),
                         SERVED)
        state, token, pin = self.set_up_hosting()
        hosted = self.serve(AFAR, "--state", state)
        for flags in [(), ("--insecure",)]:
            self.assertEqual(
                self.device(hosted, *PATIENT, "--token", token, "--fingerprint", pin, *flags),
                SERVED)

    def test_a_cluster_cannot_send_the_device_there(self) -> None:
        for kind in ["go_to", "nodes"]:
            afar = self.listen(AFAR)
            node = address_of(afar).encode()
            version = bytes([1 << 3, 2])
            message = field(10, node) if kind == "go_to" else field(1, version + field(4, node))
            self.assertEqual(self.device(self.answer_once(message)).offloaded_calls, 0)
            self.assertFalse(was_dialled(afar), kind)
            self.device(self.answer_once(message), "--insecure", "--server-timeout", "1")
            self.assertTrue(was_dialled(afar), kind)

    def test_doctor(self) -> None:
        # A copy on its own finds no compiler or server to check.
        alone = self.folder / "ferry"
        output_of("cp", FERRY, alone)
        afar = self.listen(AFAR)
        done = subprocess.run([alone, "doctor", "--server", address_of(afar)], text=True,
                              capture_output=True)
        self.assertRegex(done.stdout, r"FAIL +link .*--insecure.*\n.*add-token")
        self.assertFalse(was_dialled(afar))
        self.assertRegex(output_of(alone, "doctor", "--server", self.serve(AFAR, "--insecure"),
                                   "--insecure", *PATIENT), r"ok +link .*without TLS")

    def embedded(self, server: str, insecure: bool) -> Ran:
        library = ctypes.CDLL(str(BUILD / "lib/libferry.so"))
        library.ferry_options_new.restype = ctypes.c_void_p
        options = ctypes.c_void_p(library.ferry_options_new())
        always = 1
        library.ferry_options_attach_server(options, server.encode(), always)
        if insecure:
            library.ferry_options_allow_insecure(options)
        bytecode, program, report = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_char_p()
        self.assertFalse(
            library.ferry_bytecode_load_file(bytes(self.module), ctypes.byref(bytecode)) or
            library.ferry_program_new(bytecode, None, options, ctypes.byref(program)) or
            library.ferry_program_run(program, ctypes.byref(ctypes.c_int())) or
            library.ferry_program_detach_server(program, ctypes.byref(report)))
        return Ran.from_report(report.value or b"")

    def test_embedding(self) -> None:
        afar = self.listen(AFAR)
        self.assert_withheld(self.embedded(address_of(afar), insecure=False), afar)
        self.embedded(self.answer_once(field(10, address_of(afar).encode())), insecure=True)
        self.assertTrue(was_dialled(afar))


class Names(Case):
    def powered_off(self) -> str:
        """An address that ignores attempts to connect, as a listener with a full backlog does."""
        listener = self.listen(backlog=0)
        self.enterContext(socket.create_connection(listener.getsockname()))
        return address_of(listener)

    def test_silent_and_refusing_addresses_are_passed_over(self) -> None:
        addresses = resolving(self.powered_off(), "127.0.0.1:1", "198.51.100.1:1",
                              self.powered_off(), self.serve("127.0.0.1"))
        self.assertEqual(self.device(f"{NAME}:1", *PATIENT, "--insecure", variables=addresses),
                         SERVED)

    def test_every_address_has_its_turn_however_short_the_timeout(self) -> None:
        frozen, last = self.listen(), self.listen()
        addresses = resolving(*(self.powered_off() for _ in range(5)), address_of(frozen),
                              address_of(last))
        ran = self.device(f"{NAME}:1", "--server-timeout", "1", variables=addresses)
        self.assertIn("silent", ran.problem)
        self.assertTrue(was_dialled(frozen) and was_dialled(last))

    def test_a_look_up_may_take_longer_than_the_timeout(self) -> None:
        listener = self.listen()
        self.device(f"{NAME}:1", "--server-timeout", "1",
                    variables=resolving(address_of(listener), delay=2))
        self.assertTrue(was_dialled(listener))

    def test_a_name_that_is_unknown_is_named(self) -> None:
        ran = self.device("other.test:1", variables=resolving())
        self.assertIn("other.test:1: cannot look the name up", ran.problem)


class PrivateServer(Case):
    def test_it_listens_on_nothing(self) -> None:
        with subprocess.Popen(self.command("local", *PATIENT), stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True) as device:
            assert device.stdout
            self.assertEqual(device.stdout.readline(), "right\n")
            tables = {name: Path("/proc/net", name).read_text().splitlines()[1:]
                      for name in ["tcp", "unix"]}
        self.assertEqual(self.report(), SERVED)
        # A socket that an earlier test has closed has no inode.
        self.assertEqual([row for row in tables["tcp"] if row.split()[9] != "0"], [])
        self.assertTrue(tables["unix"])
        # An eighth column would be a name by which others could reach the socket.
        self.assertEqual([row for row in tables["unix"] if len(row.split()) > 7], [])


class Trust(Case):
    def certify(self, name: str, issuer: str | None = None, *flags: str) -> Path:
        path = self.folder / name
        signer: list[Word] = ["-CA", self.folder / f"{issuer}.pem", "-CAkey",
                              self.folder / f"{issuer}.key"] if issuer else []
        output_of("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                  "-nodes", "-keyout", f"{path}.key", "-out", f"{path}.pem", "-subj", f"/CN={name}",
                  *signer, *flags)
        return path.with_suffix(".pem")

    def test_any_ca_of_the_chain_will_do_and_no_other(self) -> None:
        root, issuer = self.certify("root"), self.certify("issuer", "root")
        sibling = self.certify("sibling", "root")
        leaf = self.certify("leaf", "issuer", "-addext", "subjectAltName=IP:127.0.0.1", "-addext",
                            "basicConstraints=CA:FALSE")
        chain = self.folder / "chain.pem"
        chain.write_text(leaf.read_text() + issuer.read_text())
        state, token, _ = self.set_up_hosting()
        server = self.serve("127.0.0.1", "--state", state, "--cert", chain, "--key",
                            leaf.with_suffix(".key"))
        flags = [*PATIENT, "--token", token, "--ca"]
        for trusted in [root, issuer]:
            self.assertEqual(self.device(server, *flags, trusted), SERVED)
        self.assertIn("not trusted", self.device(server, *flags, sibling).problem)
        self.assertIn("hostname mismatch",
                      self.device(f"{NAME}:1", *flags, issuer, variables=resolving(server)).problem)


class Uploads(Case):
    def test_one_far_larger_than_the_workers_buffer_arrives(self) -> None:
        server = self.serve("127.0.0.1", "--max-message", "1M")
        self.assertEqual(self.device(server, *PATIENT, mebibytes=100), SERVED)


def set_interface_up() -> None:
    set_flags, set_address, up = 0x8914, 0x8916, 1
    with socket.socket() as control:
        fcntl.ioctl(control, set_flags, struct.pack("16sH22x", b"lo", up))
        fcntl.ioctl(control, set_address, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET,
                                                      socket.inet_aton(AFAR)))


if __name__ == "__main__":
    if os.environ.pop("IN_OWN_NETWORK", None):
        set_interface_up()
        unittest.main()
    if subprocess.run([*NAMESPACE, "true"]).returncode != 0:
        print("skipped 'this user cannot make a network namespace'")
        sys.exit(SKIPPED)
    sys.exit(subprocess.run([*NAMESPACE, sys.executable, *sys.argv], stdin=subprocess.DEVNULL,
                            env=os.environ | {"IN_OWN_NETWORK": "1"}).returncode)
