"""Builds wasi-libc for serial programs and for programs with threads.

It leaves `include`, `source`, and the archives `common.a`, `serial.a` and `threads.a`, with a
`long-double-` one beside each of the last two. compiler/guest has what is left out here."""
import re
import shutil
from pathlib import Path

from headers import install_headers
from sources import WASI_LIBC, unpack
from steps import COMMON, edit, run_all

BOTTOM = "source/libc-bottom-half"
MUSL = "source/libc-top-half/musl"

BOTTOM_SOURCES = "cloudlibc/src/**/* sources/**/*"
BOTTOM_OMITTED = """
    sources/wasip2 sources/descriptor_table sources/connect sources/socket sources/send
    sources/recv sources/sockets_utils sources/bind sources/listen sources/accept-wasip2
    sources/shutdown sources/sockopt sources/poll-wasip2 sources/getsockpeername sources/netdb
    sources/errno sources/__errno_location cloudlibc/src/libc/errno/errno"""

MUSL_SOURCES = """
    complex/* conf/* crypt/* ctype/* internal/* locale/* math/* multibyte/* prng/* regex/* search/*
    stdio/* stdlib/* string/* exit/exit exit/atexit exit/assert exit/*quick_exit errno/strerror
    misc/a64l misc/basename misc/dirname misc/ffs* misc/fmtmsg misc/getdomainname misc/gethostid
    misc/getopt* misc/getsubopt misc/realpath misc/uname misc/nftw misc/dl signal/psignal
    network/hton? network/ntoh? network/inet_ntop network/inet_pton network/inet_aton
    network/in6addr_* fenv/fe* time/strftime time/asctime* time/ctime* time/wcsftime time/strptime
    time/difftime time/timegm time/ftime time/gmtime* time/timespec_get time/getdate
    time/localtime* time/mktime time/__*_to_* time/__tz fcntl/creat dirent/alphasort
    dirent/versionsort env/clearenv env/getenv env/putenv env/setenv env/unsetenv
    unistd/posix_close stat/futimesat legacy/getpagesize
    thread/__lock thread/__timedwait thread/call_once thread/cnd_* thread/mtx_* thread/tss_*
    thread/thrd_join thread/thrd_sleep thread/pthread_attr_destroy thread/pthread_attr_get
    thread/pthread_attr_init thread/pthread_attr_set* thread/pthread_barrier* thread/pthread_cond*
    thread/pthread_cleanup_push thread/pthread_detach thread/pthread_equal thread/pthread_join
    thread/pthread_getattr_np thread/pthread_?etconcurrency thread/pthread_?etspecific
    thread/pthread_key_create thread/pthread_mutex* thread/pthread_once thread/pthread_rwlock*
    thread/pthread_setcancel* thread/pthread_spin_* thread/pthread_testcancel thread/sem_*"""
MUSL_OMITTED = """
    internal/procfdname internal/syscall* internal/vdso internal/version stdio/rename stdio/tmpnam
    stdio/tmpfile stdio/tempnam stdio/popen stdio/pclose stdio/remove stdio/gets locale/dcngettext
    locale/*textdomain* math/__signbit* math/__fpclassify* math/ceil math/ceilf math/floor
    math/floorf math/trunc math/truncf math/rint math/rintf math/nearbyint math/nearbyintf
    math/sqrt math/sqrtf math/fabs math/fabsf math/copysign math/copysignf math/fmin math/fminf
    math/fmax math/fmaxf complex/creal* complex/cimag* string/memcpy string/memmove string/memset
    string/memcmp thread/sem_open thread/sem_unlink thread/pthread_mutex_lock
    thread/pthread_cond_wait thread/pthread_rwlock_rdlock thread/pthread_rwlock_wrlock"""
THREADS_ONLY = "thread/__lock stdio/__lockfile stdio/f*lockfile"
# These are built a second time, with the slower arithmetic of long double.
FORMATS = """
    internal/floatscan stdio/vfprintf stdio/vfwprintf stdio/vfscanf stdlib/strtod stdlib/wcstod"""
WITHOUT_LONG_DOUBLE = [
    "-D__wasilibc_printscan_no_long_double",
    '-D__wasilibc_printscan_full_support_option="add -lc-printscan-long-double to the link command"'
]

INTERNAL = [f"-I{MUSL}/src/include", f"-I{MUSL}/src/internal", f"-I{BOTTOM}/cloudlibc/src"]
BOTTOM_FLAGS = [f"-I{BOTTOM}/headers/private", f"-I{BOTTOM}/cloudlibc/src/include", *INTERNAL]
MUSL_FLAGS = [*INTERNAL, f"-I{MUSL}/arch/wasm32", f"-I{MUSL}/arch/generic",
              "-Isource/libc-top-half/headers/private", "-D_WASI_EMULATED_SIGNAL"]
VARIANTS = {"serial": ["-mthread-model", "single"],
            "threads": ["-pthread", "-ftls-model=local-exec"]}


def prepare(root: Path) -> None:
    # musl's internal headers extend the installed ones, and so Ferry's too.
    for header in (root / MUSL / "src/include").rglob("*.h"):
        header.write_text(
            re.sub(r'#include "[./]*include/(.*)"', r"#include_next <\1>", header.read_text()))
    # musl would make each of these of a loop around a_cas, which is no fence on ARM.
    with (root / MUSL / "arch/wasm32/atomic_arch.h").open("a") as atomics:
        atomics.write("#define a_barrier() __atomic_thread_fence(__ATOMIC_SEQ_CST)\n"
                      "#define a_spin() ((void)0)\n"
                      "#define a_store(p, v) __atomic_store_n((p), (v), __ATOMIC_SEQ_CST)\n"
                      "#define a_swap(p, v) __sync_swap((volatile int*)(p), (v))\n"
                      "#define a_fetch_add(p, v) __atomic_fetch_add((p), (v), __ATOMIC_SEQ_CST)\n")
    # A program without main must not link.
    edit(root / BOTTOM / "sources/__main_void.c", r"^__attribute__\(\(__weak__\)\)\n", "")
    allocator = root / "source/dlmalloc/src/malloc.c"
    # The limit comes from the signed argument of sbrk, which Ferry's allocator does not use.
    edit(allocator, r"^(#define HALF_MAX_SIZE_T) .*", r"\1 MAX_SIZE_T")
    # After one request that is too large, the free end of the heap must still count for the next.
    edit(allocator, r"^(#define disable_contiguous\(M\)) .*", r"\1 ((void)0)")


def find(root: Path, folder: str, patterns: str) -> set[str]:
    return {str(file.relative_to(root)) for pattern in patterns.split()
            for file in (root / folder).glob(pattern + ".c")}


def flags_by_source(root: Path) -> dict[str, list[str]]:
    bottom = find(root, BOTTOM, BOTTOM_SOURCES) - find(root, BOTTOM, BOTTOM_OMITTED)
    musl = find(root, f"{MUSL}/src", MUSL_SOURCES) - find(root, f"{MUSL}/src", MUSL_OMITTED)
    musl |= find(root, "source/libc-top-half/sources", "*")
    return ({source: BOTTOM_FLAGS for source in sorted(bottom)}
            | {source: MUSL_FLAGS for source in sorted(musl)}
            | {"source/fts/musl-fts/fts.c": ["-Isource/fts", "-Isource/fts/musl-fts"]})


def object_of(source: str, folder: str) -> str:
    """The source's own folder tells apart files of one name."""
    return f"objects/{folder}/{Path(source).parent.name}-{Path(source).stem}.o"


def differs_with_threads(root: Path, serial_object: str) -> bool:
    """Clang notes in an object that it has made atomics or thread-local variables plain."""
    used = (root / serial_object).with_suffix(".d").read_text().split()[1:]
    return b"shared-mem" in (root / serial_object).read_bytes() or any(
        b"_REENTRANT" in (root / file).read_bytes() for file in used if file != "\\")


def build_libc(root: Path, downloads: Path, clang: str, archiver: str) -> None:
    unpack(WASI_LIBC, downloads, root / "source")
    install_headers(root / "source", root / "include")
    prepare(root)
    flags = flags_by_source(root)
    formats = sorted(find(root, f"{MUSL}/src", FORMATS))
    threads_only = find(root, f"{MUSL}/src", THREADS_ONLY)

    def compile_all(sources: list[str], folder: str) -> list[str]:
        variant = folder.removeprefix("long-double-")
        (root / "objects" / folder).mkdir(parents=True)
        run_all(([clang, *COMMON, "-fno-trapping-math", *VARIANTS[variant], *flags[source],
                  *(WITHOUT_LONG_DOUBLE if source in formats and variant == folder else []),
                  "-isystem", "include", "-MMD", "-c", source, "-o", object_of(source, folder)]
                 for source in sources), root)
        return [object_of(source, folder) for source in sources]

    serial = [source for source in flags if source not in threads_only]
    compile_all(serial, "serial")
    twice = [source for source in serial if differs_with_threads(root, object_of(source, "serial"))]
    archives = {
        "common": [object_of(source, "serial") for source in serial if source not in twice],
        "serial": [object_of(source, "serial") for source in twice],
        "threads": compile_all(twice + sorted(threads_only), "threads"),
        "long-double-serial": compile_all(formats, "long-double-serial"),
        "long-double-threads": compile_all(formats, "long-double-threads")}
    run_all(([archiver, "qcs", f"{name}.a", *objects] for name, objects in archives.items()), root)
    shutil.rmtree(root / "objects")
