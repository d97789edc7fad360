"""What the interpreter does, for the other adapters: exceptions in any frame, chosen lines, and a chosen frame's steps.

From Python 3.12 on that is sys.monitoring, which costs nothing in between. Before, it is a trace function, which has
to share its place with that of coverage.py or a debugger.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from opcode import opname

from . import imports, native
from .notes import guarded, is_own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any

# For native.watch_threads.
_NONE, _THIS_THREAD, _ALL_THREADS = range(3)


class Follower:
    """Of one frame. It must keep no reference to that, or the frame's tensors would outlive it."""

    def step(self, frame: FrameType, operation: str) -> bool:
        """Before each instruction. False ends the following."""
        return False

    def leave(self) -> None:
        """The frame has returned, or an exception has left it."""


_followers: dict[int, list[Follower]] = {}
_users = 0
_see_exception: Callable[[FrameType, BaseException], None]
_see_line: Callable[[FrameType], None]
_lines_of_file: Callable[[str], set[int]]


def operation_at(code: CodeType, offset: int) -> str:
    return opname[code.co_code[offset]]


def followers_of(frame: FrameType) -> list[Follower]:
    return _followers.get(id(frame), [])


def follow(frame: FrameType, follower: Follower) -> None:
    if id(frame) not in _followers:
        _followers[id(frame)] = []
        _interpreter.set_stepping(frame, True)
    _followers[id(frame)].append(follower)


@guarded
def _step(frame: FrameType, offset: int) -> None:
    operation = operation_at(frame.f_code, offset)
    followers = followers_of(frame)
    for follower in list(followers):
        if not follower.step(frame, operation):
            followers.remove(follower)
    if not followers and _followers.pop(id(frame), None) is not None:
        _interpreter.set_stepping(frame, False)


@guarded
def _leave(frame: FrameType) -> None:
    _interpreter.set_stepping(frame, False)
    for follower in _followers.pop(id(frame)):
        follower.leave()


class _Monitor:
    def __init__(self) -> None:
        self.api: Any = sys.monitoring  # type: ignore[attr-defined]
        self.tool = 0
        self.stepped: dict[int, CodeType] = {}  # By frame.

    def start(self) -> None:
        events = self.api.events
        self.tool = next(tool for tool in (4, 3, 5, 2) if not self.api.get_tool(tool))
        self.api.use_tool_id(self.tool, "cufault")
        for event, callback in (
            (events.RAISE, self.on_raise),
            (events.PY_START, self.on_start),
            (events.LINE, self.on_line),
            (events.INSTRUCTION, self.on_instruction),
            (events.PY_RETURN, self.on_leave),
            (events.PY_UNWIND, self.on_leave),
        ):
            self.api.register_callback(self.tool, event, callback)
        self.api.set_events(self.tool, events.RAISE | events.PY_UNWIND | (events.PY_START if native.aim_site(0) else 0))
        native.watch_threads(_ALL_THREADS)

    def stop(self) -> None:
        self.api.set_events(self.tool, 0)
        self.api.free_tool_id(self.tool)

    def choose_events(self, code: CodeType) -> None:
        events = self.api.events
        lines = events.LINE if _lines_of_file(code.co_filename) else 0
        steps = events.INSTRUCTION | events.PY_RETURN if any(code is one for one in self.stepped.values()) else 0
        if self.api.get_tool(self.tool) == "cufault":
            self.api.set_local_events(self.tool, code, lines | steps)

    def set_stepping(self, frame: FrameType, is_on: bool) -> None:
        if is_on:
            self.stepped[id(frame)] = frame.f_code
        else:
            self.stepped.pop(id(frame), None)
        self.choose_events(frame.f_code)

    def set_profile(self, function: Any) -> None:
        """When a second tool comes to a code object, Python 3.12 forgets who had asked for its instructions."""
        for code in self.stepped.values():
            self.api.set_local_events(self.tool, code, 0)
        sys.setprofile(function)
        for code in self.stepped.values():
            self.choose_events(code)

    def on_raise(self, code: CodeType, offset: int, error: BaseException) -> None:
        if native.has_fault():
            _see_exception(sys._getframe(1), error)

    def on_start(self, code: CodeType, offset: int) -> object:
        if _lines_of_file(code.co_filename):
            self.choose_events(code)
        return self.api.DISABLE

    def on_line(self, code: CodeType, line: int) -> None:
        if line in _lines_of_file(code.co_filename):
            _see_line(sys._getframe(1))

    def on_instruction(self, code: CodeType, offset: int) -> None:
        if id(frame := sys._getframe(1)) in _followers:
            _step(frame, offset)

    def on_leave(self, code: CodeType, offset: int, result: object) -> None:
        if _followers and id(frame := sys._getframe(1)) in _followers:
            _leave(frame)


class _Tracer:
    """A trace function slows every call, so the common one gets no further than `on_call`."""

    def __init__(self) -> None:
        self.files: dict[str, tuple[bool, set[int]]] = {}  # Whether each is own, and its chosen lines.
        self.others: dict[int, Any] = {}  # By thread: the trace function that would be there without this one.
        self.yielding: set[int] = set()
        self.local = self.on_event  # One bound method for all frames.

    def start(self) -> None:
        self.take_thread()
        imports.when_imported("threading", self.take_new_threads)

    def stop(self) -> None:
        self.set_trace(self.others.pop(get_ident(), None))
        native.await_tracers(False)
        threading = sys.modules.get("threading")
        if threading and threading._trace_hook == self.on_call:
            threading.settrace(None)

    def take_new_threads(self, threading: Any) -> None:
        """Any function will do, since setting it leads to `tracer_has_changed`."""
        if _users and not threading._trace_hook:
            threading.settrace(self.on_call)

    def set_trace(self, function: Any) -> None:
        native.hush_tracers(True)
        sys.settrace(function)
        native.hush_tracers(False)

    def take_thread(self) -> None:
        other = sys.gettrace()
        if other not in (self.on_call, self.on_shared_call):
            self.others[get_ident()] = other
        function = self.on_shared_call if self.others.get(get_ident()) else self.on_call
        frame: FrameType | None = sys._getframe(1)
        while frame:
            if frame.f_trace is None:
                frame.f_trace = self.on_call(frame, "call", None)
            elif frame.f_trace is not self.local and not isinstance(frame.f_trace, _SharedFrame):
                frame.f_trace = _SharedFrame(self, frame.f_trace)
            frame = frame.f_back
        self.set_trace(function)
        native.watch_threads(_THIS_THREAD)
        native.await_tracers(True)

    def set_stepping(self, frame: FrameType, is_on: bool) -> None:
        frame.f_trace_opcodes = is_on
        if frame.f_trace is None:
            frame.f_trace = self.local

    def set_profile(self, function: Any) -> None:
        sys.setprofile(function)

    def on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        try:
            is_in_own_file, lines = self.files[code.co_filename]
        except KeyError:
            is_in_own_file, lines = self.files[code.co_filename] = (
                is_own(code.co_filename),
                _lines_of_file(code.co_filename),
            )
        if lines:
            return self.local
        if is_in_own_file or getattr(code, "co_exceptiontable", True):
            frame.f_trace_lines = False
            return self.local
        return None

    def on_shared_call(self, frame: FrameType, event: str, argument: object) -> Any:
        native.hush_tracers(True)  # coverage.py puts itself back in at each call.
        other = self.others[get_ident()](frame, event, argument)
        if sys.gettrace() != self.on_shared_call:
            self.others[get_ident()] = sys.gettrace()
        self.set_trace(self.on_shared_call if self.others[get_ident()] else self.on_call)
        if other is None:
            return self.on_call(frame, event, argument)
        frame.f_trace_lines |= bool(_lines_of_file(frame.f_code.co_filename))
        return _SharedFrame(self, other)

    def on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        if event == "return":
            if _followers and id(frame) in _followers and id(frame) not in self.yielding:
                _leave(frame)
        elif event == "line":
            if frame.f_lineno in _lines_of_file(frame.f_code.co_filename):
                _see_line(frame)
        elif event == "opcode":
            is_yield = operation_at(frame.f_code, frame.f_lasti).startswith("YIELD")
            (self.yielding.add if is_yield else self.yielding.discard)(id(frame))
            _step(frame, frame.f_lasti)
        elif event == "exception" and native.has_fault():
            self.yielding.discard(id(frame))
            error = argument[1]
            # The interpreter would do this only when a clause has matched.
            _see_exception(frame, error.with_traceback(argument[2]) if argument[2] else error)


class _SharedFrame:
    def __init__(self, tracer: _Tracer, other: Any) -> None:
        self.tracer = tracer
        self.other = other

    def __call__(self, frame: FrameType, event: str, argument: object) -> _SharedFrame:
        self.tracer.on_event(frame, event, argument)
        if event != "opcode":
            self.other = self.other(frame, event, argument) or self.other
        return self


_interpreter = _Monitor() if hasattr(sys, "monitoring") else _Tracer()
set_profile = _interpreter.set_profile


def start(
    see_exception: Callable[[FrameType, BaseException], None],
    lines_of_file: Callable[[str], set[int]],
    see_line: Callable[[FrameType], None],
) -> None:
    """Exceptions are seen once the run has had a fault."""
    global _users, _see_exception, _lines_of_file, _see_line
    _see_exception, _lines_of_file, _see_line = see_exception, lines_of_file, see_line
    _users += 1
    if _users == 1:
        _interpreter.start()


def stop() -> None:
    global _users
    _users -= 1
    if not _users:
        _interpreter.stop()
        _followers.clear()
        native.watch_threads(_NONE)


def is_running() -> bool:
    return _users > 0


@guarded
def tracer_has_changed() -> None:
    if _users and isinstance(_interpreter, _Tracer):
        _interpreter.take_thread()
