"""Builds the third-party part of the sysroot, unless a cache has it, and copies it into a build.

Usage: build.py CLANG ARCHIVER WORK_FOLDER SYSROOT_FOLDER"""
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from libc import build_libc
from libcxx import build_libcxx
from steps import edit

HERE = Path(__file__).parent
SHARED_RECIPE = ["headers.py", "sources.py", "steps.py"]
# Under wasi-libc's source.
LIBC_LICENCES = ["LICENSE", "LICENSE-APACHE", "LICENSE-APACHE-LLVM", "LICENSE-MIT",
                 "libc-bottom-half/cloudlibc/LICENSE", "libc-top-half/musl/COPYRIGHT",
                 "fts/musl-fts/COPYING"]


def cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("FERRY_BUILD_CACHE") or caches / "ferry-build").absolute()


def cached(name: str, build: Callable[[Path, Path, str, str], None], clang: str,
           archiver: str) -> Path:
    """The folder is named by all that its content depends on."""
    key = hashlib.sha256(subprocess.check_output([clang, "--version"]).splitlines()[0])
    for file in [f"{name}.py", *SHARED_RECIPE]:
        key.update((HERE / file).read_bytes())
    cache = cache_folder()
    folder = cache / f"{name}-{key.hexdigest()[:16]}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        if not folder.exists():
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Building {name} for WebAssembly in {folder}", flush=True)
            unfinished = cache / "unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            build(unfinished, cache / "downloads", clang, archiver)
            unfinished.rename(folder)
    return folder


def main() -> None:
    clang, archiver = sys.argv[1:3]
    work, sysroot = map(Path, sys.argv[3:])
    libc = cached("libc", build_libc, clang, archiver)
    libcxx = cached("libcxx", build_libcxx, clang, archiver)
    for folder in (work, sysroot):
        shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(libc / "source", work / "wasi-libc")
    for archive in [*libc.glob("*.a"), libcxx / "libc++.a"]:
        shutil.copy(archive, work)
    shutil.copytree(libc / "include", sysroot / "include")
    shutil.copytree(libcxx / "include", sysroot / "include-c++")
    # Programs are compiled without __wasi__, but must see the library as it was built.
    for header in ("__config", "__locale_dir/locale_base_api.h"):
        edit(sysroot / "include-c++" / header, r"defined\(__wasi__\)", "defined(__wasm__)")
    shutil.copytree(libcxx / "licences", sysroot / "licences")
    for licence in LIBC_LICENCES:
        name = "-".join(("wasi-libc", *Path(licence).parts[-2:]))
        shutil.copy(libc / "source" / licence, sysroot / "licences" / name)


if __name__ == "__main__":
    main()
