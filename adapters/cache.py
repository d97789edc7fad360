"""What an adapter has to do for a framework. It goes through that framework's Python interface alone."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from types import FrameType
    from typing import Any

    Frames = tuple[tuple[str, int, str], ...]  # The file, line and function of each, from the innermost.


class Block:
    """A live tensor's memory. It has frames only if the framework has kept them."""

    def __init__(self, address: int, size: int, frames: Frames = ()) -> None:
        self.address = address
        self.size = size
        self.frames = frames


class Segment:
    """What the cache has got from the driver in one piece, and can only give back whole."""

    def __init__(self, size: int, blocks: list[Block], address: int = 0) -> None:
        self.address = address  # It is 0 if the framework does not tell how its blocks lie.
        self.size = size
        self.blocks = blocks
        self.free = size - sum(block.size for block in blocks)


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

    def watch_failures(self, failed: Callable[[Cache, int, int, int], None], keeps_stacks: bool) -> None:
        """From now on it gets the device, the size that was refused, and what the card had free."""
        raise NotImplementedError

    def keep_stacks(self) -> Callable[[], None] | None:
        """In the blocks that are made until what it returns is called. None if they have to be observed for that."""
        return None

    def watch_errors(self, raised: Callable[[], object]) -> None:
        """It is called when a failure becomes the framework's own exception."""
        raise NotImplementedError

    def count_refusals(self) -> int | None:
        """How often the driver has refused it, if that is known."""
        return None

    def current_device(self) -> int:
        raise NotImplementedError

    def devices(self) -> range:
        raise NotImplementedError

    def devices_in_use(self) -> list[int]:
        return list(self.devices())

    def segments(self, device: int) -> list[Segment]:
        raise NotImplementedError

    def can_expand(self) -> bool:
        """Whether it has expandable segments, and does not use them."""
        return False

    def role_of(self, frames: Frames) -> str:
        """Of the tensors that are made there, as tool/analysis/account.c names them; or nothing."""
        return ""

    def calls_model(self, function: str) -> bool:
        return False

    def tensors_among(self, objects: Iterable[Any]) -> list[Any]:
        raise NotImplementedError

    def refers_to(self, tensor: Any) -> bool:
        """Whether the framework's native code has a reference to that Python object."""
        return False

    def addresses_of(self, tensors: list[Any]) -> set[int]:
        raise NotImplementedError

    def graph_of(self, tensors: list[Any]) -> tuple[int, set[int]]:
        """How often their graphs use one weight at the most, and the addresses of the tensors that those have saved."""
        return 0, set()


def instances_among(objects: Iterable[Any], base: type) -> list[Any]:
    """Not by isinstance, which would wake a lazy proxy."""
    objects = list(objects)
    types = {kind for kind in set(map(type, objects)) if issubclass(kind, base)}
    return [one for one in objects if type(one) in types] if types else []
