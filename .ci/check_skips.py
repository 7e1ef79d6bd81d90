#!/usr/bin/env python3
"""Fails if a test in these CTest logs was skipped for a cause that CI should have removed."""

import os
import re
import sys
from pathlib import Path

# As GoogleTest and unittest print them.
SKIP = re.compile(r": Skipped\n(.*)|skipped '(.*)'")
# No package mends these.
EXPECTED = ["this kernel lacks", "this user cannot"]


def main() -> None:
    if not Path(os.environ["FERRY_TEST_DATA"]).is_dir():
        EXPECTED.append("FERRY_TEST_DATA has no")
    logs = "".join(Path(log).read_text(errors="replace") for log in sys.argv[1:])
    causes = sorted({"".join(match) for match in SKIP.findall(logs)})
    for cause in causes:
        print(f"Tests were skipped: {cause}")
    if unexpected := [cause for cause in causes if not cause.startswith(tuple(EXPECTED))]:
        raise SystemExit(f"These skips are not expected: {unexpected}")


if __name__ == "__main__":
    main()
