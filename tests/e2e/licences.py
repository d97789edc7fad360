"""Whether an unpacked package has a licence and a source for each file of others that it holds."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

LINKED_IN = ("liblua5.4.a", "libjansson.a", "libzstd.a", "xxhash.h", "uthash.h")
SYSTEM_TEXTS = Path("/usr/share/common-licenses")


def gaps_in_note(note: Path) -> Iterator[str]:
    text = note.read_text(encoding="utf-8")
    for wanted in (r"^Package: \S+ \d\S+", r"^Source package: \S+=\d\S+", r"^Upstream: https?://\S+"):
        if not re.search(wanted, text, re.M):
            yield f"{note.name} has nothing like {wanted}"
    for package in re.findall(r"^Package: (\S+)", text, re.M):
        if Path(f"/usr/share/doc/{package}/copyright").read_text(encoding="utf-8") not in text:
            yield f"{note.name} lacks the licence of {package}"
    cited = {name.rstrip(".") for name in re.findall(r"common-licenses/([-.\w]+)", text)}
    if cited & {"LGPL", "LGPL-3"}:  # It is only a list of additions to the GPL.
        cited.add("GPL-3")
    for name in sorted(cited):
        copy = note.with_name(name)
        if copy.is_symlink() or not copy.is_file() or copy.read_bytes() != (SYSTEM_TEXTS / name).read_bytes():
            yield f"{note.name} lacks the text of {name}"


def licence_gaps(prefix: Path, linked_in: Iterable[str] = LINKED_IN) -> Iterator[str]:
    for name in sorted({*linked_in, *(file.name for file in prefix.glob("lib/cufault/deps/*"))}):
        note = prefix / f"share/doc/cufault/licences/{name}.txt"
        yield from gaps_in_note(note) if note.is_file() else [f"{name} has no licence"]
