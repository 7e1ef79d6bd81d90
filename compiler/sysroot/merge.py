"""Makes one library of Ferry's objects and of third-party archives.

Usage: merge.py ARCHIVER OUTPUT OBJECTS... ARCHIVES...

A strong definition in an object replaces the archives' symbol of that name, which is renamed
__original_NAME. Public functions then become weak, since a program may define any of them itself,
as it may on Linux. The format is that of WebAssembly's tool conventions (Linking.md)."""
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

FUNCTION, DATA, SECTION = 0, 1, 3
WEAK, LOCAL, UNDEFINED, EXPLICIT_NAME = 0x1, 0x2, 0x10, 0x40
SYMBOL_TABLE = 8
LINKING = b"\x07linking\x02"
# Half of one allocator and half of another must not link.
ALLOCATOR = {b"malloc", b"calloc", b"realloc", b"free"}


def read_number(stream: BytesIO) -> int:
    value = shift = 0
    while True:
        byte = stream.read(1)[0]
        value |= (byte & 0x7f) << shift
        shift += 7
        if byte < 0x80:
            return value


def number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + number(value >> 7)


def sized(content: bytes) -> bytes:
    return number(len(content)) + content


def find_part(data: bytes, start: int, kind: int, prefix: bytes) -> tuple[bytes, bytes, bytes]:
    """Splits a list of sections into what precedes one's size, its content, and what follows."""
    stream = BytesIO(data)
    stream.seek(start)
    while header := stream.read(1):
        before = stream.tell()
        content = stream.read(read_number(stream))
        if header[0] == kind and content.startswith(prefix):
            return data[:before], content, stream.read()
    return data, b"", b""


@dataclass
class Symbol:
    kind: int
    flags: int
    index: bytes
    name: bytes | None
    place: bytes

    @staticmethod
    def read(stream: BytesIO) -> "Symbol":
        kind, flags = stream.read(1)[0], read_number(stream)
        index = b"" if kind == DATA else number(read_number(stream))
        is_named = kind == DATA or (
            kind != SECTION and (not flags & UNDEFINED or flags & EXPLICIT_NAME))
        name = stream.read(read_number(stream)) if is_named else None
        place = [read_number(stream) for _ in range(3 * (kind == DATA and not flags & UNDEFINED))]
        return Symbol(kind, flags, index, name, b"".join(map(number, place)))

    def encoded(self) -> bytes:
        name = b"" if self.name is None else sized(self.name)
        return bytes([self.kind]) + number(self.flags) + self.index + name + self.place


class Object:
    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.data = name, data
        self.before, linking, self.after = find_part(data, 8, 0, LINKING)
        self.head, table, self.tail = find_part(linking, len(LINKING), SYMBOL_TABLE, b"")
        stream = BytesIO(table)
        self.symbols = [Symbol.read(stream) for _ in range(read_number(stream) if table else 0)]

    def definitions(self) -> Iterator[tuple[bytes, Symbol]]:
        for symbol in self.symbols:
            if symbol.name is not None and not symbol.flags & (LOCAL | UNDEFINED):
                yield symbol.name, symbol

    def encoded(self) -> bytes:
        if not self.symbols:
            return self.data
        table = number(len(self.symbols)) + b"".join(symbol.encoded() for symbol in self.symbols)
        return self.before + sized(self.head + sized(table) + self.tail) + self.after


def members(archive: Path) -> Iterator[Object]:
    """Reads GNU's format, in which a name that starts with a slash is a table or lies in one."""
    stream = BytesIO(archive.read_bytes()[len(b"!<arch>\n"):])
    long_names = b""
    while header := stream.read(60):
        name, size = header[:16].strip(), int(header[48:58])
        content = stream.read(size + size % 2)[:size]
        if name == b"//":
            long_names = content
        elif name != b"/":
            name = long_names[int(name[1:]):] if name.startswith(b"/") else name
            yield Object(name.partition(b"/")[0].decode(), content)


def main() -> None:
    archiver, output, *inputs = sys.argv[1:]
    ours = [Object(path.name, path.read_bytes())
            for path in map(Path, inputs) if path.suffix == ".o"]
    theirs = [member for path in map(Path, inputs) if path.suffix == ".a"
              for member in members(path)]

    replaced: dict[bytes, str] = {}
    for member in ours:
        for name, symbol in member.definitions():
            if not symbol.flags & WEAK and replaced.setdefault(name, member.name) != member.name:
                sys.exit(f"{name.decode()} is defined in {replaced[name]} and in {member.name}")
    for member in theirs:
        for name, symbol in member.definitions():
            # musl's hooks are weak defaults, which their own files must not keep using.
            is_hook = name.startswith(b"__") and symbol.flags & WEAK
            if name in replaced and not is_hook:
                symbol.name = b"__original_" + name

    with tempfile.TemporaryDirectory() as folder:
        for member in ours + theirs:
            for name, symbol in member.definitions():
                if symbol.kind == FUNCTION and not name.startswith(b"_") and name not in ALLOCATOR:
                    symbol.flags |= WEAK
            with (Path(folder) / member.name).open("xb") as file:
                file.write(member.encoded())
        target = Path(output).absolute()
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        subprocess.run([archiver, "qcs", target, *(member.name for member in ours + theirs)],
                       cwd=folder, check=True)


if __name__ == "__main__":
    main()
