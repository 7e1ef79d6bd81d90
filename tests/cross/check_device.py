"""Runs a cross-built `ferry` under an emulator, on both tiers, alone and with a server here.

    check_device.py HOST_BUILD DEVICE_BUILD EMULATOR [ARGUMENT...]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Each program with its arguments, and a function that must complete on the server.
PROGRAMS: list[tuple[str, list[str], str | None]] = [
    ("contexts", [], "global_array"),
    ("matcher", ["3"], "nearest"),
    ("nbody", ["64", "2"], None),
    ("queens", ["8"], None),
]


def run(command: list[str | Path], status: int = 0, text: str = "") -> tuple[str, str]:
    """Gives the standard output and error of a command that must end with `status`."""
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, f"{command} ended with {done.returncode}:\n{done.stderr}"
    return done.stdout, done.stderr


def check_host_interfaces(device: list[str | Path], build: Path, scratch: Path) -> None:
    """WASI, traps and plugins, where the sizes and layouts of the host's types matter."""
    def clang(source: str) -> Path:
        module = scratch / "stock.wasm"
        run(["clang-19", "--target=wasm32-wasi", "-O2", "-msimd128", ROOT / source, "-o", module])
        return module

    tour = clang("tests/vm/cli/guests/tour.c")
    output, _ = run([*device, "--dir", f"{scratch}::/data", tour, "a"], status=3, text="input")
    assert output == "<a>\ninput\nconfined\nslept\n", output
    _, errors = run([*device, "--max-depth", "2", tour], status=134)
    assert "--max-depth" in errors, errors

    zone = scratch / "thermal_zone0"
    zone.mkdir()
    (zone / "type").write_text("cpu\n")
    (zone / "temp").write_text("-1500\n")
    output, _ = run(["env", f"SENSOR_FOLDER={scratch}", *device, "--plugin",
                     build / "examples/sensor_plugin.so", clang("examples/sensor.c")])
    assert output == "cpu -1.5\n", output


def check_offloading(device: list[str | Path], target: str, ferry: Path, server: str,
                     scratch: Path) -> None:
    report = scratch / "report.json"
    for name, arguments, heavy in PROGRAMS:
        module = scratch / f"{name}.wasm"
        run([ferry, "cc", "-O2", ROOT / f"tests/programs/{name}.c", "-o", module])
        expected, _ = run([ferry, "run", "--offload", "never", module, *arguments])
        local, _ = run([*device, "--offload", "never", "--threads", "2", module, *arguments])
        assert local == expected, f"{name}:\n{expected}\n{local}"
        code = scratch / f"{name}.native"
        run([ferry, "compile", module, "--target", target, "-o", code])
        native: list[str | Path] = ["--tier", "auto", "--native", code]
        local, _ = run([*device, *native, "--threads", "2", "--report", report, module, *arguments])
        assert local == expected, f"{name} as native code:\n{expected}\n{local}"
        assert json.loads(report.read_text())["tier"]["ran"] == "native"
        for tier in "interpreter", "native":
            flags = native if tier == "native" else []
            remote, _ = run([*device, *flags, "--offload", "always", "--server", server,
                             "--server-timeout", "60", "--report", report, module, *arguments])
            assert remote == expected, f"{name} from the {tier} tier:\n{expected}\n{remote}"
            facts = json.loads(report.read_text())
            assert facts["tier"]["ran"] == tier, facts["tier"]
            functions = facts["functions"]
            offloaded = {entry["name"]: entry["offloaded_calls"] for entry in functions}
            assert offloaded[heavy] > 0 if heavy else any(offloaded.values()), functions
            assert not any(entry["fallbacks"] for entry in functions), functions
            print(f"  {name}, {tier}: same output, {sum(offloaded.values())} calls offloaded")


def main() -> None:
    ferry = Path(sys.argv[1]) / "bin/ferry"
    build = Path(sys.argv[2])
    device: list[str | Path] = [*sys.argv[3:], build / "bin/ferry", "run"]
    print(f"{build.name}:")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        check_host_interfaces(device, build, scratch)
        serve: list[str | Path] = [
            ferry, "serve", "--listen", "127.0.0.1:0", "--place", "cpu",
            "--state", scratch / "state"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                check_offloading(device, build.name.removeprefix("build-"), ferry,
                                 server.stdout.readline().split()[-1], scratch)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
