"""The way to the C side. tool/sweep/notes.h lists the notes."""

from __future__ import annotations

import os
import sys

from . import native
from .source import encode_note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_own_files: dict[str, bool] = {}


def tell(*fields: object) -> None:
    native.tell(encode_note(*fields))


def hash_of(*fields: object) -> int:
    return native.hash_text(encode_note(*fields))


def is_own(path: str) -> bool:
    """Code that is in no file is own only if it is the command's."""
    if path not in _own_files:
        is_generated = path.startswith("<") and not (path == "<string>" and sys.argv[:1] == ["-c"])
        _own_files[path] = not is_generated and bool(native.is_own(os.fsencode(path)))
    return _own_files[path]


def guarded(function: Callable[..., None]) -> Callable[..., None]:
    """For whatever Python or a framework calls. The program must not get an adapter's exception."""

    def call(*arguments: Any) -> None:
        try:
            function(*arguments)
        except RecursionError:  # The program is about to get its own.
            pass
        except Exception as error:
            # An adapter calls no own code, but a signal handler can run between any two instructions.
            if not has_own_frame(error):
                native.doubt(os.fsencode(f"{function.__qualname__} raised {error!r}"))
                return
            raise

    return call


def has_own_frame(error: BaseException) -> bool:
    entry = error.__traceback__
    while entry and not is_own(entry.tb_frame.f_code.co_filename):
        entry = entry.tb_next
    return entry is not None
