"""What a newcomer types first: --help, --version and `ferry doctor`."""

import re
import shutil
import socket
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory

from shell import BUILD, ROOT, run, serving

FERRY = BUILD / "bin/ferry"
PATIENT = ("--server-timeout", "60")


def listed(text: str) -> list[str]:
    """The verbs in a help text."""
    return re.findall(r"^  ([a-z][a-z-]*)  +[A-Z]", text, re.MULTILINE)


def installed_verbs() -> list[str]:
    verbs = listed(run(FERRY, "--help").stdout)
    return [verb for verb in verbs if verb != "predict" or (BUILD / "bin/ferry-predict").exists()]


class Help(unittest.TestCase):
    def check_examples(self, *verb: str) -> str:
        """Gives the help of the verb and those under it, which must list the examples' flags."""
        manual, examples = re.split(r"\nExamples?:\n", run(FERRY, *verb, "--help").stdout)
        self.assertIn(" ".join(["ferry", *verb]), examples)
        manual += "".join([self.check_examples(*verb, inner) for inner in listed(manual)])
        for flag in re.findall(r" (--[a-z-]+)", examples):
            self.assertIn(flag, manual, verb)
        return manual

    def test_every_verb_has_an_example_of_its_own_flags(self) -> None:
        verbs = installed_verbs()
        self.assertLessEqual({"cc", "compile", "profile", "run", "serve", "calibrate", "doctor"},
                             set(verbs))
        for verb in verbs:
            self.check_examples(verb)

    def test_every_verb_has_the_version_of_the_project(self) -> None:
        version = re.findall(r"Ferry VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
        self.assertEqual(run(FERRY, "--version").stdout, f"ferry {version}\n")
        for verb in installed_verbs():
            lines = run(FERRY, verb, "--version").stdout.splitlines()
            self.assertEqual(lines[-1], f"ferry {version}")

    def test_wrong_usage_is_status_2_and_points_to_the_help(self) -> None:
        for verb in installed_verbs():
            done = run(FERRY, verb, "--no-such-flag", status=2)
            self.assertIn(f"see `ferry {verb} --help`", done.stderr)


class Doctor(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(TemporaryDirectory()))
        # As on a device, which has this one file.
        (self.folder / "bin").mkdir()
        self.device = shutil.copy(FERRY, self.folder / "bin")

    def link(self, address: str, *flags: str, status: int = 1) -> str:
        done = run(self.device, "doctor", "--server", address, *flags, status=status)
        return done.stdout[done.stdout.index("link") - 6:]

    def test_a_device_lacks_the_rest_and_is_well(self) -> None:
        self.assertRegex(run(self.device, "doctor").stdout,
                         r"(?s)note +compiler.*ferry-tools.*note +server.*note +link +no server")
        self.assertIn("package ferry-tools", run(self.device, "cc", "app.c", status=1).stderr)

    def test_a_missing_clang_fails_compiler_and_server(self) -> None:
        report = run(FERRY, "doctor", status=1, PATH=str(self.folder),
                     OCL_ICD_VENDORS=str(self.folder)).stdout
        self.assertRegex(report, r"FAIL +compiler .*clang-22.*\n.*lld-22")
        self.assertRegex(report, r"FAIL +server .*\n.*clang-19, or FERRY_CC")
        self.assertRegex(report, r"note +OpenCL +no devices.*\n.*driver")

    def test_an_open_server(self) -> None:
        with serving(FERRY, self.folder) as address:
            self.assertRegex(self.link(address, *PATIENT, status=0),
                             r"^ok .* without TLS; a round trip takes \d")
            self.assertRegex(self.link(address, *PATIENT, "--token", "a.b"),
                             r"^FAIL .*\n.*Other servers take neither")

    def test_a_hosted_server(self) -> None:
        printed = run(FERRY, "serve", "--init", "--state", self.folder).stdout
        token, pin = re.findall(r"FERRY_TOKEN=(\S+) .* --fingerprint (\S+)", printed)[0]
        with serving(FERRY, self.folder) as address:
            self.assertIn("over TLS", self.link(address, *PATIENT, "--token", token,
                                                "--fingerprint", pin, status=0))
            for flags, cause in [([], "requires TLS"),
                                 (["--token", token], "not trusted"),
                                 (["--token", token, "--fingerprint", "0" * 64], "is not the one"),
                                 (["--token", token + "0", "--fingerprint", pin], "is wrong")]:
                self.assertRegex(self.link(address, *PATIENT, *flags),
                                 rf"^FAIL .*{cause}.*\n.*add-token")

    def test_a_server_that_cannot_compile(self) -> None:
        compiler = self.folder / "cc"
        compiler.write_text('#!/bin/sh\nexec clang-19 "$@"\n')
        compiler.chmod(0o755)
        with serving(FERRY, self.folder, "--cc", str(compiler)) as address:
            compiler.unlink()
            self.assertRegex(self.link(address, *PATIENT), r"^FAIL .*\n.*cannot run calls")

    def test_a_server_that_refuses(self) -> None:
        with serving(FERRY, self.folder, "--max-module", "8") as address:
            self.assertRegex(self.link(address, *PATIENT), r"^FAIL .*limit.*\n.*The link works")

    def test_a_closed_port_and_a_silent_one(self) -> None:
        with socket.socket() as port:
            port.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{port.getsockname()[1]}"
            self.assertRegex(self.link(address), r"^FAIL .*refused\n.*--listen 0\.0\.0\.0")
            port.listen()
            self.assertRegex(self.link(address, "--server-timeout", "1"),
                             r"^FAIL .*silent.*\n.*not its --http port")
        self.assertIn("HOST:PORT", run(self.device, "doctor", "--server", "x", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
