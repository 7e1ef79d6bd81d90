#!/usr/bin/env python3
"""Builds ten PolyBench/C 4.2.1 kernels, with OpenMP pragmas added, for `ferry calibrate --test`."""

import argparse
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import harness


@dataclass(frozen=True)
class Kernel:
    folder: str
    work: int
    """The power of the side that its work grows with."""
    loops: dict[int, str]
    """Clauses, by the number of the `for` among those after `#pragma scop`, from zero."""
    largest_side: int = 2048


KERNELS = {
    "gemm": Kernel("linear-algebra/blas", 3, {0: "private(j, k)"}),
    "syrk": Kernel("linear-algebra/blas", 3, {0: "private(j, k)"}),
    "syr2k": Kernel("linear-algebra/blas", 3, {0: "private(j, k)"}),
    "gesummv": Kernel("linear-algebra/blas", 2, {0: "private(j)"}, 1400),
    "2mm": Kernel("linear-algebra/kernels", 3, {0: "collapse(2) private(k)",
                                                3: "collapse(2) private(k)"}),
    "3mm": Kernel("linear-algebra/kernels", 3, {0: "collapse(2) private(k)",
                                                3: "collapse(2) private(k)",
                                                6: "collapse(2) private(k)"}),
    "mvt": Kernel("linear-algebra/kernels", 2, {0: "private(j)", 2: "private(j)"}, 1400),
    "covariance": Kernel("datamining", 3, {4: "private(j, k)"}),
    "jacobi-2d": Kernel("stencils", 2, {1: "collapse(2)", 3: "collapse(2)"}, 1400),
    "heat-3d": Kernel("stencils", 3, {1: "collapse(3)", 4: "collapse(3)"}, 128),
}
TIME_STEPS = 4


def adapt(source: str, kernel: Kernel) -> str:
    """Adds the pragmas, and a main that takes SIZE and CALLS."""
    head, body = source.split("#pragma scop")
    for number, loop in reversed(list(enumerate(re.finditer(r"\bfor\s*\(", body)))):
        if number in kernel.loops:
            pragma = f"\n#pragma omp parallel for {kernel.loops[number]}\n"
            body = body[:loop.start()] + pragma + body[loop.start():]
    body = re.sub(r"(int main\s*\([^)]*\)\s*\{)",
                  rf"\1 side = fmax(round(pow(atof(argv[1]), 1.0 / {kernel.work})), 6);"
                  rf" if (side > {kernel.largest_side}) return 3;", body)
    body = body.replace("polybench_start_instruments;",
                        "for (int calls = atoi(argv[2]); calls > 0; calls--)")
    return "static int side;\n" + head + body


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("polybench", type=Path, help="PolyBench's folder")
    parser.add_argument("modules", type=Path, help="where the modules go")
    options = parser.parse_args()
    options.modules.mkdir(parents=True, exist_ok=True)
    utilities = options.polybench / "utilities"
    sizes = [f"-D{name}=side" for name in ("N", "M", "NI", "NJ", "NK", "NL", "NM")]
    for name, kernel in KERNELS.items():
        folder = options.polybench / kernel.folder / name
        with tempfile.NamedTemporaryFile("w", suffix=".c") as source:
            source.write(adapt((folder / f"{name}.c").read_text(), kernel))
            source.flush()
            harness.run([harness.FERRY, "cc", "-O2", "-DPOLYBENCH_USE_C99_PROTO", *sizes,
                         f"-DTSTEPS={TIME_STEPS}", "-I", utilities, "-I", folder, source.name,
                         utilities / "polybench.c", "-o", options.modules / f"{name}.wasm"])


if __name__ == "__main__":
    main()
