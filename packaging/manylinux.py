"""usage: manylinux.py WHEEL FOLDER

Makes a manylinux wheel in FOLDER of the one that pip built. For that, each program and library has to find what it
needs inside the wheel, also without a run's folder. `auditwheel repair` cannot see to it: it would take libcuda.so.1
for NVIDIA's, and want to copy that in.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Union


def run(*command: Union[str, Path]) -> str:
    return subprocess.check_output(command, text=True)


def python(*arguments: Union[str, Path]) -> str:
    return run(sys.executable, "-m", *arguments)


def patchelf(*arguments: Union[str, Path]) -> str:
    return run(Path(sys.executable).with_name("patchelf"), *arguments).strip()


def needs_of(file: Path) -> list[str]:
    return patchelf("--print-needed", file).split()


def connect_own_libraries(home: Path) -> None:
    """In a run, $ORIGIN is the run's folder, since that has the links by which these are opened."""
    files = sorted(home.rglob("lib*.so*"))
    names = {file.name for file in files}
    for library in (file for file in files if file.parent.name != "deps"):
        for name in needs_of(library):
            beside = library.with_name(name)
            if name.startswith("libcufault-") and name not in names:
                run("cc", "-shared", "-fPIC", "-s", "-o", beside, Path(__file__).with_name("outside_run.c"))
            if beside.exists() and not patchelf("--print-rpath", library):
                patchelf("--set-rpath", "$ORIGIN", library)


def connect_examples(home: Path) -> None:
    """To the hook, which refuses to work outside a run. The simulator would pass for the machine's GPU."""
    for example in (home / "examples").iterdir():
        patchelf("--set-rpath", "$ORIGIN/../hook", example)


def connect_unwinder(deps: Path, licences: Path) -> None:
    """It is opened inside the user's program, which must not get our liblzma when it asks for its own."""
    unwinder = deps / "libunwind.so.8"
    for name in needs_of(unwinder):
        if (deps / name).exists():
            private = "libcufault-" + name.removeprefix("lib")
            patchelf("--set-soname", private, shutil.copy(deps / name, deps / private))
            patchelf("--replace-needed", name, private, unwinder)
            patchelf("--set-rpath", "$ORIGIN", unwinder)
            if (licences / f"{name}.txt").exists():
                note = f"{private} is {name} with another soname.\n".encode() + (licences / f"{name}.txt").read_bytes()
                (licences / f"{private}.txt").write_bytes(note)


def main() -> None:
    built, folder = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as work:
        python("wheel", "unpack", "--dest", work, built)
        (unpacked,) = Path(work).iterdir()
        (prefix,) = unpacked.glob("*.data/data")
        connect_own_libraries(prefix / "lib/cufault")
        connect_examples(prefix / "lib/cufault")
        connect_unwinder(prefix / "lib/cufault/deps", prefix / "share/doc/cufault/licences")
        python("wheel", "pack", "--dest-dir", work, unpacked)
        (wheel,) = Path(work).glob("*.whl")
        verdict = json.loads(python("auditwheel", "show", "--json", wheel))
        if not verdict["overall_tag"].startswith("manylinux"):
            sys.exit(f"auditwheel finds no manylinux tag. The wheel lacks: {list(verdict['external_libs'])}")
        name = python("wheel", "tags", "--platform-tag", verdict["overall_tag"], wheel).strip()
        shutil.copy(wheel.with_name(name), folder)


if __name__ == "__main__":
    main()
