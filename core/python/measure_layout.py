"""Prints the row of layouts.h for the Python that runs this, from its headers. It needs them, and cc."""

from __future__ import annotations

import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

MINOR = sys.version_info.minor
FRAME = "_PyInterpreterFrame" if MINOR >= 11 else "PyFrameObject"

PROGRAM = """
#define Py_BUILD_CORE
#include <Python.h>
#include <stddef.h>
#include <frameobject.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif
#define STATE(bit) ({ PyASCIIObject o = {0}; unsigned word; o.state.bit = 1; memcpy(&word, &o.state, 4); word; })
int main(void) { %s }
"""


def at(struct: str, *members: tuple[int, str | None]) -> str:
    """The offset of a member, given as its name from each minor version on; or 0 where there is none."""
    name = next((name for since, name in reversed(members) if since <= MINOR), None)
    return f"offsetof({struct}, {name})" if name else "0"


def expressions() -> dict[str, str]:
    entry_owner = "FRAME_OWNED_BY_INTERPRETER" if MINOR >= 14 else "FRAME_OWNED_BY_CSTACK"
    return {
        "minor": "PY_MINOR_VERSION",
        "has_cframe": str(int(MINOR in (11, 12))),
        "thread_frame": at("PyThreadState", (9, "frame"), (11, "cframe"), (13, "current_frame")),
        "cframe_frame": at("_PyCFrame", (11, "current_frame"), (13, None)),
        "frame_previous": at(FRAME, (9, "f_back"), (11, "previous")),
        "frame_code": at(FRAME, (9, "f_code"), (13, "f_executable")),
        "frame_instruction": at(FRAME, (9, "f_lasti"), (11, "prev_instr"), (13, "instr_ptr")),
        "frame_is_entry": at(FRAME, (11, "is_entry"), (12, None)),
        "frame_owner": at(FRAME, (12, "owner")),
        "entry_owner": entry_owner if MINOR >= 12 else "0",
        "code_instructions": at("PyCodeObject", (11, "co_code_adaptive")),
        "instruction_size": {9: "1", 10: "sizeof(_Py_CODEUNIT)"}.get(MINOR, "0"),
        "code_file": at("PyCodeObject", (9, "co_filename")),
        "code_name": at("PyCodeObject", (9, "co_name")),
        "code_qualified_name": at("PyCodeObject", (11, "co_qualname")),
        "code_first_line": at("PyCodeObject", (9, "co_firstlineno")),
        "code_line_table": at("PyCodeObject", (9, "co_lnotab"), (10, "co_linetable")),
        "code_version": at("PyCodeObject", (12, "co_version")),
        "text_length": at("PyASCIIObject", (9, "length")),
        "text_state": at("PyASCIIObject", (9, "state")),
        "ascii_data": "sizeof(PyASCIIObject)",
        "compact_data": "sizeof(PyCompactUnicodeObject)",
        "kind_unit": "STATE(kind)",
        "compact_mask": "STATE(compact)",
        "ascii_mask": "STATE(ascii)",
        "bytes_data": at("PyBytesObject", (9, "ob_sval")),
    }


def main() -> None:
    fields = expressions()
    body = " ".join(f'printf("%d ", (int)({expression}));' for expression in fields.values())
    include = sysconfig.get_path("include")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "measure"
        command = ["cc", "-DNDEBUG", f"-I{include}", f"-I{include}/internal", "-xc", "-", "-o", str(program)]
        subprocess.run(command, input=PROGRAM % body, text=True, check=True)
        numbers = subprocess.run([program], capture_output=True, text=True, check=True).stdout.split()
    print("{" + ", ".join(f".{name} = {number}" for name, number in zip(fields, numbers) if number != "0") + "},")


if __name__ == "__main__":
    main()
