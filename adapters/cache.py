"""What an adapter has to do for a framework. It goes through that framework's Python interface alone."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any


class Cache:
    name: str

    def __init__(self, module: Any) -> None:
        self.module = module

    def is_in_use(self) -> bool:
        """The methods after `observe` are called only if it is."""
        raise NotImplementedError

    def observe(self, allocated: Callable[[Cache, int], None], freed: Callable[[int], None]) -> None:
        """From now on, they get the address of each tensor that comes out of the cache, or goes back."""
        raise NotImplementedError

    def driver_call(self) -> str:
        """With which the cache asks for more."""
        return "cuMemAlloc"

    def waiting_frame(self) -> FrameType | None:
        """If this thread works for another, which waits: that one's innermost frame."""
        return None

    def starts_helper_threads(self, frame: FrameType) -> bool:
        """Whether the frame is such a one."""
        return False

    def bypass(self, is_for_all_threads: bool) -> Callable[[], None]:
        """Sends this thread's requests to the driver, until what it returns is called."""
        raise NotImplementedError

    def empty(self) -> None:
        raise NotImplementedError

    def drop_workspaces(self) -> None:
        """What the framework took at a first use, and would take again."""
        raise NotImplementedError

    def fill_gaps(self) -> Callable[[], None]:
        """Takes what is free in blocks that cannot be given back, until what it returns is called."""
        raise NotImplementedError

    def bytes_in_use(self) -> int:
        raise NotImplementedError

    def bytes_requested(self) -> int:
        """By all requests so far that have been served."""
        raise NotImplementedError

    def sizes(self) -> dict[int, int]:
        """Of the live tensors, by their addresses."""
        raise NotImplementedError

    def refused_size(self) -> int:
        """That of the last request that failed, from the second call on; or 0. The driver only sees it rounded up."""
        raise NotImplementedError
