"""Which handler catches a fault, and how that handler ends.

    8   try:
    9       step()                    the exception is seen here, and the frame is followed from then on
    10  except KeyError:              compared, and no more: it is missed
    11      ...
    12  except RuntimeError as e:     the exception is stored or popped: caught
    13      if "memory" not in str(e):
    14          raise                 it leaves the clause with the exception: raised again
    15  print("done")                 or it leaves without one: kept

An error is known by its type and message, so it stays the same through a future, a queue or a pickle. No exception and
no frame is kept, since that would keep their tensors.
"""

from __future__ import annotations

import os
import sys

from . import events, native, recovery, source, tensors
from .notes import guarded, has_own_frame, hash_of, is_own, tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType

# In bytes: the instruction, its cache and what follows a jump that is not taken.
_LONGEST_JUMP = 6

_handlers: dict[str, list[source.Handler]] = {}
_thread_of_error: dict[int, int] = {}  # As the injector numbers them.
_has_seen_fault = False
_has_reached_own_code = False
_catches = 0


def command_text() -> bytes:
    """The code of `python -c`."""
    with open("/proc/self/cmdline", "rb") as file:
        words = file.read().split(b"\0")
    return words[words.index(b"-c") + 1] if b"-c" in words else b""


def _handlers_of(path: str) -> list[source.Handler]:
    if path not in _handlers:
        _handlers[path] = source.handlers_in(path, command_text() if path == "<string>" and is_own(path) else b"")
    return _handlers[path]


def _describe(error: BaseException) -> str:
    """Not str, which runs code of the program's."""
    first = error.args[0] if error.args else ""
    return f"{type(error).__name__}: {first if type(first) in (str, int) else ''}"


def _origin(error: BaseException) -> TracebackType | None:
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry


def _file_of_raise(error: BaseException) -> str:
    """That of the `raise` statement, or "" if native code raised it."""
    entry = _origin(error)
    is_statement = entry and events.operation_at(entry.tb_frame.f_code, entry.tb_lasti) == "RAISE_VARARGS"
    return entry.tb_frame.f_code.co_filename if entry and is_statement else ""


def _is_meant(error: BaseException) -> bool:
    """A library's AttributeError is a mistake too, but its HTTPException is a way to give up. A `raise` that is itself
    wrong gives a TypeError."""
    path = _file_of_raise(error)
    if not isinstance(error, Exception):
        return True
    if not path or isinstance(error, (AssertionError, TypeError)):
        return False
    is_of_handler = any(handler.traits & source.FILE_NAMES_MEMORY for handler in _handlers.get(path, ()))
    is_of_package = bool(source.package_of(path)) and type(error).__module__ != "builtins"
    return is_own(path) or is_of_handler or is_of_package or error.__cause__ is not None


def _names_of(error: BaseException) -> tuple[int, int]:
    """The second holds if a handler changes its message."""
    origin = _origin(error)
    place = (id(origin.tb_frame), origin.tb_lasti) if origin else ()
    return hash_of(_describe(error)), hash_of(os.getpid(), id(error), type(error).__name__, *place)


def is_fault(error: BaseException | None) -> bool:
    if type(error).__name__.endswith("ExceptionGroup"):
        return any(map(is_fault, getattr(error, "exceptions", ())))
    return error is not None and any(native.knows_error(name, False) for name in _names_of(error))


def _recognize(error: BaseException) -> bool:
    """A thread's first exception after a fault is that fault, unless the thread has got on with its work by then. So is
    one that is raised in its place."""
    key = hash_of(_describe(error))
    is_of_cuda = isinstance(error, (RuntimeError, MemoryError))
    may_be_new = is_of_cuda or type(error) is Exception or type(error).__module__ != "builtins"
    if isinstance(error, Exception) and may_be_new and (thread := native.take_fault(is_of_cuda)):
        _thread_of_error[key] = thread
        tell("raised", _describe(error))
        tensors.close_windows()
        recovery.see_fault(error, is_fault)
    elif is_fault(error):
        pass
    elif isinstance(error, Exception) and is_fault(error.__cause__ or error.__context__) and _is_meant(error):
        tell("replaced", _describe(error))
    else:
        return False
    for name in _names_of(error):
        native.knows_error(name, True)
    return True


def _note_arrival(frame: FrameType, error: BaseException) -> None:
    """Inside the framework that raised it, a fault goes on."""
    global _has_reached_own_code
    path = frame.f_code.co_filename
    thread = _thread_of_error.get(hash_of(_describe(error)))
    package = source.package_of(path)
    if is_own(path) and not _has_reached_own_code:
        _has_reached_own_code = True
        tell("reached")
    if thread and (
        is_own(path) or package and package not in (*source.FRAMEWORKS, source.package_of(_file_of_raise(error)))
    ):
        native.fault_arrived(thread, is_own(path))


class _Passage(events.Follower):
    def __init__(self, path: str, function: str) -> None:
        self.path = path
        self.function = function
        self.running: list[source.Handler] = []  # The clauses that have a fault in hand.
        # While an exception is on its way: what it means for a clause that it leaves, its text, and who may catch it.
        self.ending = ""
        self.text = ""
        self.offered: list[source.Handler] = []
        self.exiting: source.Handler | None = None
        self.catches_before = 0
        self.group_test = 0

    def throw(self, ending: str, text: str, line: int) -> None:
        if self.ending == "again" and ending == "mistake":
            self.blame_match(text, line)
        self.ending, self.text, self.catches_before, self.group_test = ending, text, _catches, 0
        self.offered = [one for one in _handlers_of(self.path) if line in one.block and one.function == self.function]

    def blame_match(self, text: str, line: int) -> None:
        """A clause's class could not be looked up, or an __exit__ has raised."""
        clause = next((handler for handler in self.offered if handler.is_clause and line in handler.header), None)
        if handler := clause or (self.exiting if _catches == self.catches_before else None):
            self.tell("caught", handler)
            self.tell("left", handler, "mistake", text)
        self.exiting = None

    def is_about_memory(self, handler: source.Handler) -> bool:
        return (
            is_own(self.path)
            or handler.traits & (source.FILE_NAMES_MEMORY | source.CLEANS_UP) == source.FILE_NAMES_MEMORY
        )

    def tell(self, kind: str, handler: source.Handler, *rest: str) -> None:
        if self.is_about_memory(handler):
            tell(kind, self.path, handler.line, handler.function, handler.traits, *rest)

    def pass_by(self, handlers: list[source.Handler]) -> None:
        for handler in handlers:
            if self.ending == "again" and handler.traits & source.MAY_CATCH:
                self.tell("missed", handler)

    def match(self, handler: source.Handler, frame: FrameType) -> None:
        global _catches
        self.pass_by(self.offered[: self.offered.index(handler)])
        # A generator's own clause may have been behind that `with`.
        if self.ending == "again" and (handler.is_clause or _catches == self.catches_before):
            _catches += 1
            self.tell("caught", handler)
            self.running.append(handler)
            if self.is_about_memory(handler):
                recovery.see_catch(frame, hash_of(self.path, handler.line), is_fault)
        self.ending, self.offered, self.exiting = "", [], None

    def step(self, frame: FrameType, operation: str) -> bool:
        line = frame.f_lineno
        while self.running and line and line not in self.running[-1].lines:
            self.tell("left", self.running.pop(), self.ending or "kept", self.text)
        if operation == "WITH_EXCEPT_START":
            self.exiting = next((handler for handler in self.offered if not handler.is_clause), None)
        elif operation == "RERAISE" and self.exiting:
            self.pass_by([self.exiting])
            self.offered.remove(self.exiting)
            self.exiting = None
        elif operation.endswith("IF_NONE") and any(line in one.header for one in self.offered if one.is_clause):
            self.group_test = frame.f_lasti
        elif self.group_test and operation == "POP_TOP" and frame.f_lasti - self.group_test > _LONGEST_JUMP:
            self.group_test = 0  # An `except*` that does not match jumps, and pops a None.
        elif operation == "POP_TOP" or operation.startswith("STORE_"):
            clauses = (handler for handler in self.offered if handler.is_clause and line in handler.header)
            if handler := self.exiting or next(clauses, None):
                self.match(handler, frame)
        elif operation == "RAISE_VARARGS" and self.running:
            self.throw("again", "", line)  # If it raises another, that is seen next.
        return bool(self.running or self.offered)

    def leave(self) -> None:
        while self.running:
            self.tell("left", self.running.pop(), self.ending or "kept", self.text)
        self.pass_by(self.offered)


def _innermost_own_frame(frame: FrameType | None) -> FrameType | None:
    while frame and not is_own(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _has_left_own_code(frame: FrameType, error: BaseException) -> bool:
    """For whatever runs a thread, a worker or a test, which reports it without ending the process that way."""
    return has_own_frame(error) and not _innermost_own_frame(frame)


@guarded
def see_exception(frame: FrameType, error: BaseException) -> None:
    global _has_seen_fault
    if isinstance(error, (StopIteration, StopAsyncIteration)) or frame.f_globals.get("__package__") == __package__:
        return
    passage = next((one for one in events.followers_of(frame) if isinstance(one, _Passage)), None)
    if _recognize(error):
        _has_seen_fault = True
        ending = "again"
        _note_arrival(frame, error)
    else:
        ending = "exit" if isinstance(error, SystemExit) else "other" if _is_meant(error) else "mistake"
    if ending == "mistake" and _has_left_own_code(frame, error):
        note_final_exception(error)
    path = frame.f_code.co_filename
    can_catch = getattr(frame.f_code, "co_exceptiontable", True) and source.package_of(path) not in source.FRAMEWORKS
    if (
        not passage
        and ending == "again"
        and (native.is_sweep() or native.card_is_full())
        and (can_catch or is_own(path))
    ):
        events.follow(frame, passage := _Passage(path, frame.f_code.co_name))
    if passage:
        passage.throw(ending, f"{type(error).__name__}: {error}" if ending == "mistake" else "", frame.f_lineno)


def _note_functions_ended_by(error: BaseException) -> None:
    entry = error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        if is_own(code.co_filename):
            tell("failed-in", code.co_filename, entry.tb_lineno, code.co_name, _describe(error))
        entry = entry.tb_next


def note_final_exception(error: BaseException) -> None:
    if _has_seen_fault or is_fault(error):
        is_check = isinstance(error, AssertionError)
        if not (is_fault(error) or _is_meant(error)):
            _note_functions_ended_by(error)
        tell(
            "ended", "again" if is_fault(error) else "check" if is_check else "other" if _is_meant(error) else "mistake"
        )


class _Waiter(events.Follower):
    """The own frame whose call has met a fault."""

    def step(self, frame: FrameType, operation: str) -> bool:
        native.own_frame_moved()
        return False


@guarded
def after_fault() -> None:
    """In the main thread, as soon as that runs Python again. A library may also answer with None or an error code."""
    frame = _innermost_own_frame(sys._getframe(2))
    if frame is sys._getframe(2):
        native.own_frame_moved()
    elif frame and events.is_running():
        events.follow(frame, _Waiter())
