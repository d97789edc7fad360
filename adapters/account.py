"""Accounts for a framework's cache at a failure, a peak or a sample. tool/analysis/account.h has the form."""

from __future__ import annotations

import gc
import os
import sys
from time import monotonic, thread_time

from . import frameworks, imports, keepers, native, tensors
from .notes import guarded, is_own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from .cache import Block, Cache, Frames, Segment

    Place = tuple[object, ...]
    Row = tuple[object, ...]

# As in core/session/accounts.h.
TOTALS, LINES, OVER_TIME, PEAKS = 1, 2, 3, 4
FAILURE_SLOTS = 32

MOST_ROWS_OF_A_KIND = 12
MOST_SEGMENTS, MOST_BLOCKS_IN_SEGMENT = 24, 40

# A snapshot at each new segment would take longer than a large model takes to run.
LEAST_GROWTH = 1.01

# The search for what keeps tensors takes a second among a million objects. It gets this, and a tenth of the run.
SEARCH_SECONDS = 5

# Samples get this, and a fiftieth of the run.
SAMPLE_SECONDS = 1

_SEPARATORS = dict.fromkeys(map(ord, "\0\t\n"), " ")

_started = monotonic()
_seconds_searched = 0.0
_seconds_sampled = 0.0
_samples = 0
_failures = 0
_last_failure: object = None
_accounted_peak = 0
_most_live: dict[int, int] = {}  # By slot.
_refusals_of_libraries = 0


def start() -> None:
    if native.accounts() == PEAKS:
        tensors.before_free.append(note_peak)
    if native.accounts() >= LINES:
        imports.when_imported("cupy", lambda _: tensors.follow("cupy"))
    for name in frameworks.ADAPTERS:
        imports.when_imported(name, lambda module: _watch(frameworks.cache_of(module.__name__)))


def _watch(cache: Cache) -> None:
    cache.watch_failures(_note_failure, keeps_stacks=native.accounts() >= LINES and not tensors.follows(cache))
    if native.accounts() == PEAKS:
        cache.watch_errors(native.note_running_out)


def _frames_of(block: Block) -> Frames:
    tensor = tensors.live.get(block.address)
    return tensor.site.stack() if tensor else block.frames


def _place_of(frames: Iterable[tuple[str, int, str]]) -> Place:
    """The innermost own frame and its caller, since many tensors come from one helper."""
    return tuple(field for frame in [frame for frame in frames if is_own(frame[0])][:2] for field in frame)


class _Rows:
    def __init__(self, cache: Cache, has_stacks: bool) -> None:
        self.cache = cache
        self.has_stacks = has_stacks
        self.sums: dict[tuple[str, str, Place], list[int]] = {}
        self.origins: dict[Frames, tuple[str, Place]] = {}

    def origin_of(self, block: Block) -> tuple[str, Place]:
        frames = _frames_of(block)
        if frames not in self.origins:
            role = self.cache.role_of(frames) if self.has_stacks else ""
            self.origins[frames] = (role, _place_of(frames))
        return self.origins[frames]

    def add(self, kind: str, block: Block, more: int = 0) -> None:
        sums = self.sums.setdefault((kind, *self.origin_of(block)), [0, 0, 0])
        sums[:] = sums[0] + block.size, sums[1] + 1, sums[2] + more

    def add_pins(self, segment: Segment) -> None:
        """What is free in it is put down to its largest tensor."""
        if segment.blocks and segment.free:
            largest = max(segment.blocks, key=lambda block: block.size)
            self.add("pin", largest, segment.free)

    def largest(self) -> list[Row]:
        """What is left over of each kind and role is one row, without a place."""
        rows: dict[tuple[str, str, Place], list[int]] = {}
        counts: dict[str, int] = {}
        for (kind, role, place), sums in sorted(self.sums.items(), key=lambda item: (-item[1][2], -item[1][0])):
            counts[kind] = counts.get(kind, 0) + 1
            kept = rows.setdefault((kind, role, place if counts[kind] <= MOST_ROWS_OF_A_KIND else ()), [0, 0, 0])
            kept[:] = (one + other for one, other in zip(kept, sums))
        return [(kind, size, count, more, role, *place) for (kind, role, place), (size, count, more) in rows.items()]


def _layout_of(segments: list[Segment], rows: _Rows) -> Iterator[Row]:
    """Of the segments with the most room. Small neighbours become one block, with the place of the first."""
    placed = [segment for segment in segments if segment.address]
    for segment in sorted(placed, key=lambda one: (one.free, one.size), reverse=True)[:MOST_SEGMENTS]:
        yield ("segment", segment.size, len(segment.blocks), segment.free, "")
        runs: list[list[Block]] = []
        for block in segment.blocks:
            if runs and block.address + block.size - runs[-1][0].address <= segment.size // MOST_BLOCKS_IN_SEGMENT:
                runs[-1].append(block)
            else:
                runs.append([block])
        for run in runs:
            role, place = rows.origin_of(run[0])
            yield ("block", sum(block.size for block in run), len(run), run[0].address - segment.address, role, *place)


def _find_keepers(cache: Cache, blocks: dict[int, Block], rows: _Rows) -> list[Row]:
    global _seconds_searched
    began = monotonic()
    if _seconds_searched > SEARCH_SECONDS + (began - _started) / 10:
        return []
    kept = keepers.find(cache)
    _seconds_searched += monotonic() - began
    for kind, addresses in ("cycle", kept.by_cycles), ("exception", kept.by_exceptions):
        for address in addresses & blocks.keys():
            rows.add(kind, blocks[address])
    found: list[Row] = []
    for graph in kept.graphs:
        sizes = [blocks[address].size for address in graph.addresses & blocks.keys()]
        found.append(("graph", sum(sizes), len(sizes), graph.steps, graph.variable, *_place_of([graph.frame])))
    return found


def _tell(cache: Cache, device: int, slot: int, asked: int, searches: bool) -> None:
    segments = cache.segments(device)
    blocks = {block.address: block for segment in segments for block in segment.blocks}
    if not asked and native.accounts() == PEAKS:
        live = sum(block.size for block in blocks.values())
        if live < _most_live.get(slot, 0):
            return
        _most_live[slot] = live
    rows = _Rows(cache, has_stacks=any(map(_frames_of, blocks.values())))
    for block in blocks.values():
        rows.add("live", block)
    for segment in segments if asked else ():
        rows.add_pins(segment)
    graphs = _find_keepers(cache, blocks, rows) if searches else []
    reserved = sum(segment.size for segment in segments)
    lines = [(device, asked, reserved, int(cache.can_expand()), cache.name), *rows.largest(), *graphs]
    lines += _layout_of(segments, rows) if asked else ()
    text = "".join("\t".join(str(field).translate(_SEPARATORS) for field in line) + "\n" for line in lines)
    native.tell_account(os.fsencode(text), slot)


def _without_collecting(cache: Cache, device: int, slot: int, asked: int = 0, searches: bool = False) -> None:
    """A collection would free the very tensors that are in the way, and so change what the program does next."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        _tell(cache, device, slot, asked, searches)
    finally:
        if was_enabled:
            gc.enable()


@guarded
def _note_failure(cache: Cache, device: int, asked: int, free: int) -> None:
    """The first failures keep their slots, and the later ones take turns in the others."""
    global _failures, _last_failure
    failure = (device, asked, free, cache.bytes_in_use())
    if failure == _last_failure and _failures >= FAILURE_SLOTS:
        return
    half = FAILURE_SLOTS // 2
    slot = _failures if _failures < half else half + _failures % half
    _failures, _last_failure = _failures + 1, failure
    is_short = native.card_is_short() and not native.card_is_full() if native.is_sweep() else True
    _without_collecting(cache, device, slot, asked, searches=bool(is_short) and free < asked)


@guarded
def after_refusal() -> None:
    """Soon after the driver has refused anyone. A cache does not hear of it if that was a library, such as cuBLAS.

    The error may be on its way out by now, and its traceback keep what was in use, so no keeper is looked for.
    """
    global _refusals_of_libraries
    for cache in frameworks.loaded():
        own = cache.count_refusals()
        if own is not None and native.count_refusals() - own > _refusals_of_libraries:
            _refusals_of_libraries = native.count_refusals() - own
            _note_failure(cache, cache.current_device(), 1, 1)


def note_peak() -> None:
    """Tensors only get more from when a card grows until the next is freed. Of those moments, the fullest is kept."""
    global _accounted_peak
    if (peak := native.peak_of_cards()) > _accounted_peak * LEAST_GROWTH:
        _accounted_peak = peak
        _account_for_peak()


@guarded
def _account_for_peak() -> None:
    for number, cache in enumerate(frameworks.loaded()):
        for device in cache.devices():
            _without_collecting(cache, device, FAILURE_SLOTS + device * len(frameworks.ADAPTERS) + number)


@guarded
def take_sample() -> None:
    global _samples, _seconds_sampled
    if _seconds_sampled > SAMPLE_SECONDS + (monotonic() - _started) / 50:
        return
    began = thread_time()
    for cache in frameworks.loaded():
        for device in cache.devices_in_use():
            _without_collecting(cache, device, FAILURE_SLOTS + _samples)
            _samples += 1
    _seconds_sampled += thread_time() - began


def follow_new_tensors() -> Callable[[], list[tuple[int, int, Place]]]:
    """What it returns ends that, and gives the bytes, count and place of the survivors, the largest first."""

    def live_blocks() -> Iterator[Block]:
        for cache in frameworks.loaded():
            for device in cache.devices_in_use():
                yield from (block for segment in cache.segments(device) for block in segment.blocks)

    def finish() -> list[tuple[int, int, Place]]:
        sums: dict[Place, tuple[int, int]] = {}
        for block in live_blocks():
            if (block.address, _frames_of(block)) not in old and (place := _place_of(_frames_of(block))):
                size, count = sums.get(place, (0, 0))
                sums[place] = size + block.size, count + 1
        for end in endings:
            end()
        return sorted(((size, count, place) for place, (size, count) in sums.items()), key=lambda row: -row[0])

    endings = []
    for name in filter(sys.modules.get, frameworks.ADAPTERS):
        if end := frameworks.cache_of(name).keep_stacks():
            endings.append(end)
        else:
            tensors.follow(name)
    old = {(block.address, _frames_of(block)) for block in live_blocks()}
    return finish
