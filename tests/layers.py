"""usage: layers.py SOURCE

Fails on an include that the table of folders in docs/architecture.md does not allow, so that the table stays true.
"""

import re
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


def unlisted_folders(source, table):
    for folder in sorted([*source.glob("core/*/"), *source.glob("tool/*/"), *source.glob("simulator/*/")]):
        if folder.is_dir() and not f"{folder.relative_to(source)}/".startswith(tuple(table)):
            yield f"{folder.relative_to(source)}/ is not in the table"


def main():
    source = Path(sys.argv[1])
    table = read_table(source)
    return "\n".join([*breaches(source, table), *unlisted_folders(source, table)]) or 0


if __name__ == "__main__":
    sys.exit(main())
