"""Runs inside a Python process of a sweep, with globals of its own. endings.h says what for."""

import atexit
import os
import sys

# endings.c gives these their values.
LOADED_FILES: bytes
UNCAUGHT_EXCEPTIONS: bytes


def append(path: bytes, data: bytes) -> None:
    try:
        with open(path, "ab", buffering=0) as file:
            file.write(data)
    except OSError:  # The run is over, or its folder out of reach. The program must not hear of that.
        pass


def file_of(module: object) -> object:
    """Not getattr, on which a lazy module would import itself."""
    return object.__getattribute__(module, "__dict__").get("__file__") if issubclass(type(module), type(sys)) else None


def note_ending() -> None:
    paths = [*sys.argv[:1], *map(file_of, list(sys.modules.values()))]
    append(LOADED_FILES, b"".join(os.fsencode(os.path.abspath(path)) + b"\n" for path in paths if type(path) is str))  # noqa: F821
    # pytest and debuggers set this too, for exceptions that they have caught.
    traceback = getattr(sys, "last_traceback", None)
    if traceback and not traceback.tb_frame.f_back:
        append(UNCAUGHT_EXCEPTIONS, b"!")  # noqa: F821


atexit.register(note_ending)
