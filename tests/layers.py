"""usage: layers.py SOURCE [OBJECT,...]...

Fails on an include that the table of folders in docs/architecture.md does not allow, so that the table stays true;
and on a circle among the object files of one list.
"""

import graphlib
import re
import subprocess
import sys
from pathlib import Path


def read_table(source):
    """From each folder, or file, to those that it uses."""
    text = (source / "docs/architecture.md").read_text()
    table = {}
    for names, uses in re.findall(r"^\| (`.*?) \|.*\|(.*)\|$", text, re.MULTILINE):
        for name in re.findall(r"`(.*?)`", names):
            table[name] = {"core/common/", *re.findall(r"`(.*?)`", uses)}
    return table


def reach_of(table, name, through=()):
    if name in through:
        sys.exit("the table has a circle: " + " uses ".join([*through, name]))
    reached = {name}
    for used in table.get(name, set()) - {name}:
        reached |= reach_of(table, used, (*through, name))
    return reached


def breaches(source, table):
    for folder in table:
        allowed = tuple(reach_of(table, folder))
        for path in sorted((source / folder).rglob("*.[ch]")):
            for header in re.findall(r'^#include "(.*/.*)"', path.read_text(), re.MULTILINE):
                if not header.startswith(allowed):
                    yield f"{path.relative_to(source)} includes {header}, which {folder} may not use"


def frames_read_elsewhere(source):
    """Others ask core/place/ what a stack means. These only copy frames or list them."""
    copiers = ("tool/collector/", "tool/views/show_json.c", "tool/views/report/scenes.c")
    for folder in "tool", "injector", "playback", "replayer":
        for path in sorted((source / folder).rglob("*.[ch]")):
            name = str(path.relative_to(source))
            if re.search(r"stack(\)?->|\.)frames\b", path.read_text()) and not name.startswith(copiers):
                yield f"{name} looks at frames; ask core/place/"


def circles_of_files(objects):
    """No file of a library may call one that calls it back, directly or not."""
    defined, used = {}, {}
    for path in objects:
        listing = subprocess.run(["nm", "-P", path], capture_output=True, text=True, check=True).stdout
        symbols = [line.split()[:2] for line in listing.splitlines()]
        defined.update({name: path for name, kind in symbols if kind in "TDBR"})
        used[path] = [name for name, kind in symbols if kind == "U"]
    try:
        graphlib.TopologicalSorter({path: {defined[n] for n in used[path] if n in defined} for path in used}).prepare()
    except graphlib.CycleError as error:
        yield "a circle of files: " + ", ".join(Path(path).stem for path in error.args[1])


def unlisted_folders(source, table):
    for folder in sorted([*source.glob("core/*/"), *source.glob("tool/*/"), *source.glob("simulator/*/")]):
        if folder.is_dir() and not f"{folder.relative_to(source)}/".startswith(tuple(table)):
            yield f"{folder.relative_to(source)}/ is not in the table"


def main():
    source = Path(sys.argv[1])
    table = read_table(source)
    faults = [*breaches(source, table), *unlisted_folders(source, table), *frames_read_elsewhere(source)]
    for objects in sys.argv[2:]:
        faults += circles_of_files(objects.split(","))
    return "\n".join(faults) or 0


if __name__ == "__main__":
    sys.exit(main())
