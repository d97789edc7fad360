"""usage: check_wheel.py WHEEL

Fails unless the wheel has the manylinux tag that auditwheel finds and the licences of what it bundles, and unless the
files that manylinux.py has changed still work.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from e2e.licences import licence_gaps


def tag_gaps(wheel: Path, unpacked: Path) -> Iterator[str]:
    said = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", wheel], text=True)
    verdicts = re.findall(r'following platform tag: "(manylinux\w+)"', " ".join(said.split()))
    named = wheel.stem.split("-")[-1:]
    listed = re.findall(r"^Tag: py3-none-(.*)", next(unpacked.glob("*.dist-info/WHEEL")).read_text(), re.M)
    if not verdicts == named == listed:
        yield f"the name has {named} and WHEEL has {listed}, where auditwheel says:{said}"


def run_gaps(prefix: Path) -> Iterator[str]:
    example = prefix / "lib/cufault/examples/pool_careful"
    record = [str(prefix / "bin/cufault"), "record", "--driver", "sim", "--", str(example)]
    in_run = subprocess.run(record, cwd=prefix, env={}, capture_output=True, text=True)
    if in_run.returncode:
        yield f"an example fails in a run: {in_run.stderr}"
    alone = subprocess.run([example], env={}, capture_output=True, text=True)
    if alone.returncode != 125:
        yield f"an example finds a driver by itself: {alone.stdout}{alone.stderr}"


def main() -> None:
    wheel = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "wheel", "unpack", "-d", folder, wheel], check=True, capture_output=True)
        (unpacked,) = Path(folder).iterdir()
        (prefix,) = unpacked.glob("*.data/data")
        gaps = [*tag_gaps(wheel, unpacked), *licence_gaps(prefix), *run_gaps(prefix)]
    if gaps:
        sys.exit("\n".join(gaps))
    print(f"{wheel.name} has a true tag, and its licences")


if __name__ == "__main__":
    main()
