#!/usr/bin/env python3
"""Checks that no files include one another in a cycle, and that each folder includes only from
its own row and those above it in the table of docs/architecture.md."""

import graphlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".def", ".cl", ".proto"}
# These use the product, and nothing in the table may include them.
USERS = ["examples", "bench", "tests"]
INCLUDE = re.compile(r'^\s*(?:#\s*include|import)\s*"([^"]+)"', re.MULTILINE)

Graph = dict[Path, list[Path]]


def read_layers() -> dict[Path, int]:
    section = Path("docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    cells = [line.split("|")[1] for line in section.splitlines() if line.startswith("|")]
    return {Path(name): row for row, cell in enumerate(cells)
            for name in re.findall(r"`([^`]+)`", cell)}


def included_by(file: Path) -> Iterator[Path]:
    for name in INCLUDE.findall(file.read_text()):
        name = name.replace(".pb.h", ".proto")
        places = [Path(os.path.normpath(folder / name))
                  for folder in (file.parent, Path(), Path("vm/include"))]
        yield from [place for place in places if place.is_file()][:1]


def layer_faults(graph: Graph, layers: dict[Path, int]) -> Iterator[str]:
    def rank(file: Path) -> int | None:
        return next((layers[folder] for folder in file.parents if folder in layers), None)

    for file, included in graph.items():
        if file.parts[0] in USERS:
            continue
        if (own := rank(file)) is None:
            yield f"{file}: its folder is not in the table of docs/architecture.md"
            continue
        for other in included:
            if other.parts[0] in USERS or (rank(other) or 0) > own:
                yield f"{file}: includes {other}, whose folder comes later in docs/architecture.md"


def cycle_faults(graph: Graph) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "a cycle: " + " includes ".join(map(str, reversed(error.args[1])))


def main() -> None:
    os.chdir(Path(__file__).resolve().parents[1])
    layers = read_layers()
    tops = sorted({layer.parts[0] for layer in layers} | set(USERS))
    graph = {file: list(included_by(file))
             for top in tops for file in sorted(Path(top).rglob("*"))
             if file.suffix in SUFFIXES and "node_modules" not in file.parts}
    sys.exit("\n".join([*layer_faults(graph, layers), *cycle_faults(graph)]) or None)


if __name__ == "__main__":
    main()
