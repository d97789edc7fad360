"""Handlers behind a warm pool, one of whose blocks cannot be given back."""

import threading

import cupy


def megabytes(count=4):
    return cupy.empty(count << 20, dtype=cupy.uint8)


def right(count=4):
    try:
        return megabytes(count)
    except cupy.cuda.memory.OutOfMemoryError:  # right
        if count == 1:
            raise
    return right(count // 2)


def mistyped():
    try:
        megabytes()
    except cupy.cuda.memory.OutOfMemoryError:  # mistyped
        cupy.free_all()


def same_size():
    while True:
        try:
            return megabytes()
        except cupy.cuda.memory.OutOfMemoryError:  # same_size
            cupy.get_default_memory_pool().free_all_blocks()


megabytes(64)
kept = megabytes(1)
right()
same_size()
thread = threading.Thread(target=mistyped)
thread.start()
thread.join()
