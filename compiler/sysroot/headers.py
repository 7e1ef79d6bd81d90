"""Makes wasi-libc's public headers, against which both libraries are built."""
import os
import re
import subprocess
from pathlib import Path

from steps import edit

# wasi-libc hides its threads and its emulations behind these. Ferry always has them.
OPTIONAL = r"(?:_REENTRANT|_WASI_EMULATED_\w+)"


def install_headers(source: Path, include: Path) -> None:
    settings = {"SYSROOT_INC": include.name, "TARGET_TRIPLE": "wasm32-wasi",
                "WASI_LIBC": os.path.relpath(source, include.parent)}
    subprocess.run(["bash", source / "scripts/install-include-headers.sh"], check=True,
                   cwd=include.parent, env=os.environ | settings, capture_output=True)
    (include / "wasi/wasip2.h").unlink()
    for header in include.rglob("*.h"):
        text = re.sub(rf"defined\({OPTIONAL}\)", "1", header.read_text())
        text = re.sub(rf"#ifdef {OPTIONAL}", "#if 1", text)
        header.write_text(re.sub(rf"#ifndef {OPTIONAL}", "#if 0", text))
    # A program may hide from portable code that it is built for WASI.
    edit(include / "wasi/api.h", r"#ifndef __wasi__", "#if 0")
    # Through a function, one object file serves programs with threads and without.
    edit(include / "__errno.h", r"extern _Thread_local int errno;",
         "__attribute__((__const__, __nothrow__)) int *__errno_location(void);")
    edit(include / "__errno.h", r"#define errno errno", "#define errno (*__errno_location())")
