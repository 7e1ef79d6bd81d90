"""Fetches, checks and unpacks the Debian source packages that the sysroot is made from."""
import hashlib
import os
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

APT_HELPER = Path("/usr/lib/apt/apt-helper")


@dataclass(frozen=True)
class Package:
    path: str  # In a Debian mirror.
    sha256: str
    folders: tuple[str, ...]  # What is unpacked, which must lie together in each top folder.


WASI_LIBC = Package(
    "pool/main/w/wasi-libc/wasi-libc_0.0~git20241209.574b88d.orig.tar.xz",
    "ab7e3173275ee4f21842954c7b07ada519e286e02e95de9163bdbf80b8646a85",
    ("LICENSE", "dlmalloc/", "fts/", "libc-bottom-half/", "libc-top-half/", "scripts/"))
LLVM = Package(
    "pool/main/l/llvm-toolchain-19/llvm-toolchain-19_19.1.7.orig.tar.xz",
    "ae498f3bc58ae2d9f64ef5f0c035c4240152bf015a5b7738b15c22e93bdc97ce",
    ("libcxx/LICENSE", "libcxx/include/", "libcxx/src/", "libcxx/vendor/", "libcxxabi/LICENSE",
     "libcxxabi/include/", "libcxxabi/src/", "libunwind/LICENSE", "libunwind/include/",
     "libunwind/src/"))


def has_checksum(file: Path, expected: str) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == expected


def fetch(package: Package, downloads: Path) -> Path:
    file = downloads / Path(package.path).name
    if has_checksum(file, package.sha256):
        return file
    mirror = os.environ.get("FERRY_DEBIAN_MIRROR", "http://deb.debian.org/debian")
    url = f"{mirror.rstrip('/')}/{package.path}"
    print(f"Downloading {url}", flush=True)
    downloads.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    # APT's own downloader knows the machine's proxy.
    command = ([str(APT_HELPER), "-o", "Acquire::Retries=3", "download-file", url, str(file)]
               if APT_HELPER.exists() else ["curl", "-fsSL", "--retry", "3", "-o", str(file), url])
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if not has_checksum(file, package.sha256):
        file.unlink(missing_ok=True)
        problem = result.stdout.strip() if result.returncode else "It has another checksum."
        sys.exit(f"Cannot get {url}\n{problem}\nSet FERRY_DEBIAN_MIRROR to another mirror, or put "
                 f"the file in {downloads}; snapshot.debian.org keeps every version. Its SHA-256 "
                 f"is {package.sha256}.")
    return file


def unpack(package: Package, downloads: Path, target: Path) -> None:
    """Stops after the last top folder that is wanted, which spares most of LLVM's 1.7 GB."""
    wanted = {folder.split("/")[0] for folder in package.folders}
    ahead = set(wanted)
    with tarfile.open(fetch(package, downloads), "r|xz", bufsize=1 << 16) as archive:
        for member in archive:
            name = member.name.partition("/")[2]
            top = name.split("/")[0]
            if not ahead and top not in wanted and not top.startswith(package.folders):
                break
            ahead.discard(top)
            if name.startswith(package.folders) and (
                    content := archive.extractfile(member) if member.isfile() else None):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                (target / name).write_bytes(content.read())
