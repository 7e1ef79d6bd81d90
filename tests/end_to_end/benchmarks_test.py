#!/usr/bin/env python3
"""Every benchmark starts, the runner says what it skips, and the charts draw from tables."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
BENCH = ROOT / "bench"

TABLES = """
| Program | `never` | LAN |
|---|--:|--:|
| not this one | 1 | 2 |

| Seconds | threads | interpreter | native | LAN | Wi-Fi | Cellular |
|---|--:|--:|--:|--:|--:|--:|
| <b>$x$</b> | 4 | 1,200 | 50 | 400 | - | 2400 |
"""


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def texts_of(chart: Path) -> set[str | None]:
    return {element.text for element in ElementTree.parse(chart).iterfind(".//{*}text")}


class Benchmarks(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_each_one_starts(self) -> None:
        scripts = [path for path in BENCH.glob("*.py") if os.access(path, os.X_OK)]
        self.assertIn(BENCH / "gain.py", scripts)
        for script in scripts:
            self.assertIn(f"usage: {script.name}", run(script, "--help"))

    def test_the_runner_reports_what_ran_what_failed_and_what_it_skipped(self) -> None:
        # A build whose programs are stand-ins, since the real ones take long.
        for name, script in {"bin/ferry": "", "bench/schedule-policies": "echo no luck >&2; exit 3",
                             "lib/ferry/ferry-simulate-cluster": f"echo '{TABLES}'"}.items():
            program = self.folder / name
            program.parent.mkdir(parents=True)
            program.write_text(f"#!/bin/sh\n{script}\n")
            program.chmod(0o755)
        done = subprocess.run(
            [BENCH / "all.py", "--only", "schedule-policies", "cluster-simulation", "tasks"],
            env={**os.environ, "BUILD": str(self.folder)}, capture_output=True, text=True)
        self.assertEqual(done.returncode, 1, done.stderr)
        results = self.folder / "benchmarks"
        self.assertRegex((results / "README.md").read_text(),
                         "(?s)policies.*FAILED.*simulation.*ran.*--bots is not given.*links.svg")
        self.assertIn("no luck", (results / "schedule-policies.md").read_text())
        self.assertIn(TABLES, (results / "cluster-simulation.md").read_text())

    def test_a_chart_shows_its_table_and_is_the_same_each_time(self) -> None:
        page = self.folder / "page.md"
        page.write_text(TABLES, newline="\r\n")
        charts = [Path(run(BENCH / "charts.py", page, "--out", self.folder / name).strip())
                  for name in "ab"]
        self.assertEqual(charts[0].read_bytes(), charts[1].read_bytes())
        self.assertLessEqual({"<b>$x$</b>", "24", "3.0", "0.5"}, texts_of(charts[0]))

    def test_the_manual_has_a_table_for_each_of_its_charts(self) -> None:
        run(BENCH / "charts.py", ROOT / "docs" / "performance.md", "--out", self.folder)
        for chart in (ROOT / "docs" / "charts").iterdir():
            self.assertIn(chart.name, os.listdir(self.folder))


if __name__ == "__main__":
    unittest.main()
