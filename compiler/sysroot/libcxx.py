"""Builds libc++, libc++abi and libunwind, with exceptions, threads and <filesystem>.

It leaves `include`, `licences` and `libc++.a`. One build serves both C libraries."""
import shutil
from pathlib import Path

from headers import install_headers
from sources import LLVM, WASI_LIBC, unpack
from steps import COMMON, edit, run_all

# The ABI is that of Debian's libc++ for WASI, which Ferry 0.1.0 used.
SETTINGS = """#pragma once
#define _LIBCPP_ABI_VERSION 2
#define _LIBCPP_ABI_NAMESPACE __2
#define _LIBCPP_HAS_MUSL_LIBC
#define _LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS
#define _LIBCPP_HAS_NO_TIME_ZONE_DATABASE
#define _LIBCPP_HAS_TRIVIAL_MUTEX_DESTRUCTION
#define _LIBCPP_HAS_TRIVIAL_CONDVAR_DESTRUCTION
#define _LIBCPP_PSTL_BACKEND_SERIAL
#define _LIBCPP_HARDENING_MODE_DEFAULT _LIBCPP_HARDENING_MODE_NONE
"""

FLAGS = ["-matomics", "-ftls-model=local-exec", "-fwasm-exceptions", "-mllvm",
         "-wasm-use-legacy-eh=false", "-fvisibility=hidden"]
CXX_FLAGS = ["-std=c++23", "-isystem", "include", "-Isource/libcxx/src",
             "-D_LIBCPP_BUILDING_LIBRARY", "-D_LIBCPP_REMOVE_TRANSITIVE_INCLUDES"]
PARTS = {
    "libcxx/src": [*CXX_FLAGS, "-DLIBCXX_BUILDING_LIBCXXABI"],
    "libcxx/src/filesystem": CXX_FLAGS,
    "libcxx/src/ryu": CXX_FLAGS,
    "libcxxabi/src": [*CXX_FLAGS, "-D_LIBCXXABI_BUILDING_LIBRARY", "-DLIBCXXABI_SILENT_TERMINATE"]}
OMITTED = {"new", "int128_builtins", "cxa_noexception", "legacy_pointer_safety",
           "mutex_destructor", "condition_variable_destructor"}


def prepare(root: Path) -> None:
    source, include = root / "source", root / "include"
    shutil.move(source / "libcxx/include", include)
    for header in [*source.glob("libcxxabi/include/*.h"), *source.glob("libunwind/include/unw*.h"),
                   source / "libunwind/include/__libunwind_config.h"]:
        shutil.copy(header, include)
    shutil.copy(source / "libcxx/vendor/llvm/default_assertion_handler.in",
                include / "__assertion_handler")
    for name in ("CMakeLists.txt", "__config_site.in", "module.modulemap"):
        (include / name).unlink()
    (include / "__config_site").write_text(SETTINGS)

    # Objects of Ferry 0.1.0 hold inline functions that cannot unwind, and a std::mutex of their
    # own. Other names keep the linker from taking those for these.
    edit(include / "__config", r"(define _LIBCPP_EXCEPTIONS_SIG) e$", r"\1 w")
    edit(include / "__mutex/mutex.h", r" mutex \{$", ' __attribute__((__abi_tag__("w"))) mutex {')

    # File streams get their buffers from two functions that private memory can replace.
    fstream = include / "fstream"
    edit(fstream, r"^_LIBCPP_PUSH_MACROS$",
         'extern "C" void* __ferry_new_file_buffer(size_t);\n'
         'extern "C" void __ferry_delete_file_buffer(void*) _NOEXCEPT;\n\n\\g<0>')
    edit(fstream, r"new (char\w*)\[(\w+)\];",
         r"static_cast<\1*>(__ferry_new_file_buffer(\2 * sizeof(\1)));")
    edit(fstream, r"delete\[\] (\w+);", r"__ferry_delete_file_buffer(\1);")
    edit(fstream, r"^(extern .* basic_filebuf)<char>;", r"\g<0>\n\1<wchar_t>;")
    edit(source / "libcxx/src/ios.instantiations.cpp", r"^(template .* basic_filebuf)<char>;",
         r"\g<0>\n\1<wchar_t>;")

    # The library's own report would bring its whole demangler into every program.
    edit(source / "libcxxabi/src/cxa_default_handlers.cpp", r"^(static .*_handler =) ::abort;",
         'extern "C" void __ferry_report_termination();\n\\1 __ferry_report_termination;')


def build_libcxx(root: Path, downloads: Path, clang: str, archiver: str) -> None:
    source = root / "source"
    unpack(WASI_LIBC, downloads, source / "libc")
    install_headers(source / "libc", source / "libc-include")
    unpack(LLVM, downloads, source)
    prepare(root)

    flags = {file: part_flags for part, part_flags in PARTS.items()
             for file in sorted((source / part).glob("*.cpp")) if file.stem not in OMITTED}
    flags[source / "libunwind/src/Unwind-wasm.c"] = [
        "-Isource/libunwind/include", "-D_LIBUNWIND_HIDE_SYMBOLS", "-D__WASM_EXCEPTIONS__"]
    objects = {file: f"source/{file.stem}.o" for file in flags}
    run_all(([clang, *COMMON, *FLAGS, *flags[file], "-idirafter", "source/libc-include", "-c",
              str(file.relative_to(root)), "-o", objects[file]] for file in flags), root)
    run_all([[archiver, "qcs", "libc++.a", *objects.values()]], root)
    (root / "licences").mkdir()
    for part in ("libcxx", "libcxxabi", "libunwind"):
        shutil.copy(source / part / "LICENSE.TXT", root / "licences" / f"{part}.txt")
    shutil.rmtree(source)
