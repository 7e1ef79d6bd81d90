"""Offloading makes no program fail for want of memory, and stays away where it cannot gain."""

import contextlib
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import FERRY, Report, run, run_reported
from offloading import cpu_server, module, offloaded, shaped, wire_bytes

HOARDER = """
#include <stdio.h>
#include <stdlib.h>
int main(void) {
  int sum = 0, count = 0;
  #pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < 1000; i++) sum += i;
  for (char* volatile block; (block = malloc(1 << 20)); count++) *block = 1;
  printf("%d %d\\n", sum, count);
}
"""


class Waste(unittest.TestCase):
    server: str
    cellular: str

    @classmethod
    def setUpClass(cls) -> None:
        stack = cls.enterClassContext(contextlib.ExitStack())
        cls.server = stack.enter_context(cpu_server())
        cls.cellular = stack.enter_context(shaped(cls.server, "cellular"))

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def limited(self, limit: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(["sh", "-c", f'ulimit {limit}; exec "$@"', "sh", FERRY, "run",
                               "--report", self.folder / "report", *arguments],
                              capture_output=True, text=True)

    def report(self) -> Report:
        return Report.read(self.folder / "report")

    def test_a_call_whose_log_or_result_does_not_fit_runs_on_the_device(self) -> None:
        program = [str(module("memory_bound")), "scale", "80", "1"]
        expected = run([FERRY, "run", *program]).out
        for limit in ["-v 160000", "-d 160000"]:
            for mode in ["never", "auto", "always"]:
                done = self.limited(limit, "--server", self.server, "--offload", mode, *program)
                self.assertEqual((done.stdout, done.returncode), (expected, 0), done.stderr)
                self.assertEqual(self.report().total("offloaded_calls"), 0)
            self.assertEqual(self.report().total("fallbacks"), 1)
            self.assertIn("than the device has free", self.report().functions["scale"]["reason"])

    def test_a_program_gets_as_much_memory_with_a_server(self) -> None:
        source, program = self.folder / "hoarder.c", self.folder / "hoarder.wasm"
        source.write_text(HOARDER)
        run([FERRY, "cc", "-fopenmp", source, "-o", program])
        alone = self.limited("-v 524288", "--threads", "4", program)
        self.assertRegex(alone.stdout, r"^499500 [34]\d\d\n$", alone.stderr)
        served = self.limited("-v 524288", "--threads", "4", "--server", self.server, "--offload",
                              "always", "--only", "main", program)
        self.assertEqual(served.stdout, alone.stdout, served.stderr)
        self.report().require_offloaded()

    def test_a_program_runs_when_the_links_thread_cannot(self) -> None:
        # Each further thread's stack is as large as this limit, and so cannot be mapped.
        done = self.limited("-s 1000000; ulimit -v 500000", "--server", self.server,
                            module("memory_bound"), "scale", "1", "1")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("offloading cannot start", self.report().functions["scale"]["reason"])

    def test_a_stack_that_cannot_fit_names_its_flag(self) -> None:
        done = self.limited("-v 524288", "--max-stack", "600M", module("memory_bound"))
        self.assertEqual(done.returncode, 1)
        self.assertIn("--max-stack", done.stderr)

    def test_hopeless_calls_leave_the_cellular_link_alone(self) -> None:
        for job in ["scale", "scan", "read", "generate"]:
            offloaded(self.server, "memory_bound", [job, 1, 1])
            _, report = run_reported(["--server", self.cellular], module("memory_bound"),
                                     [job, 16, 60])
            self.assertEqual(report.content["problem"], "")
            self.assertEqual((report.total("offloaded_calls"), report.total("fallbacks")), (0, 0))
            self.assertLess(wire_bytes(report), 1e6, job)

    def test_short_calls_come_back_after_a_slow_first_one(self) -> None:
        for pattern in ["first", "guarded"]:
            offloaded(self.server, "uneven", [pattern, 1])
            with shaped(self.server, "Wi-Fi") as link:
                _, report = run_reported(["--server", link], module("uneven"), [pattern, 300])
            self.assertEqual(report.total("fallbacks"), 0)
            self.assertLess(report.total("offloaded_calls"), 100, report.content)


if __name__ == "__main__":
    unittest.main()
