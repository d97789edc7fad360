"""usage: python3 pool_facts.py [GROUP]

Asks the driver about pools that are full, or on the host. pool_facts.h100.txt has an H100's answers.
"""

import itertools

import groups
from memory import ATTRIBUTES, BUFFER_ID
from pools import RESERVED, RESERVED_HIGH
from world import DEVICE, HOST, HOST_NUMA, HUGE, Bytes, MiB, address_of, made, out, pageable, quietly

THRESHOLD, READ_WRITE = 4, 3


def new_pool(place, maximum=0, threshold=0, handle_types=0):
    pool = made(
        "cuMemPoolCreate", Bytes(("i", 1), ("i", handle_types), ("i", place), ("i", 0), ("Q", 0), ("Q", maximum))
    )
    quietly("cuMemPoolSetAttribute", pool, THRESHOLD, Bytes(("Q", threshold)))
    return pool


def end_pool(pool, addresses):
    for address in addresses:
        quietly("cuMemFreeAsync", address, 0)
    quietly("cuCtxSynchronize")
    quietly("cuMemPoolDestroy", pool)


def reserved(pool):
    """In MiB, now and at most. How much a card has depends on the card."""
    answers = {attribute: out() for attribute in (RESERVED, RESERVED_HIGH)}
    for attribute, answer in answers.items():
        quietly("cuMemPoolGetAttribute", pool, attribute, answer)
    return "/".join("card" if answer.read() >> 32 else str(answer.read() // MiB) for answer in answers.values())


def take_steps(pool, steps):
    """A number allocates that many MiB, "free" frees the oldest allocation, and "skip" keeps that one for good."""
    held, kept, said = [], [], []
    for step in steps:
        address = out()
        if step == "skip":
            kept.append(held.pop(0))
        elif step == "free":
            said.append(f"free = {quietly('cuMemFreeAsync', held.pop(0), 0)}")
        elif step == "wait":
            said.append(f"wait = {quietly('cuCtxSynchronize')} {reserved(pool)}")
        else:
            result = quietly("cuMemAllocFromPoolAsync", address, step * MiB, pool, 0)
            held += [] if result else [address.read()]
            said.append(f"{step} = {result} {reserved(pool)}")
    end_pool(pool, held + kept)
    return ", ".join(said)


def at_the_maximum():
    holes = 20, 12, 32, 32, "free", "skip", "skip", "free"
    sequences = [[size] for size in (64, 96, 97, 192, 193)] + [
        [1, 97, 1],
        [33, 33, 33, 1],
        [32, "free", 97],
        [32, "free", "wait", 97],
        [32, "free", "wait", 193],
        [32, 32, 32, "free", "skip", "free", 64],
        [32, 32, 32, "free", "skip", "free", "wait", 64],
        [*holes, "wait", 33],
    ]
    for place, threshold, steps in itertools.product((DEVICE, HOST_NUMA), (0, 40, 1000), sequences):
        pool = new_pool(place, 70 * MiB, threshold * MiB)
        print(f"place {place}, at most 70, threshold {threshold}:", take_steps(pool, [*steps, "wait"]))


def beyond_the_card():
    card = made("cuDeviceTotalMem_v2", 0) >> 30 << 30
    sizes = {"one and a half cards": card * 3 // 2, "three cards": card * 3}
    for threshold, (name, size) in itertools.product((0, 40 * MiB, HUGE[2]), sizes.items()):
        said = take_steps(new_pool(DEVICE, 0, threshold), [1, size // MiB, "wait"])
        print(f"threshold {threshold}:", said.replace(str(size // MiB), name))
    properties = Bytes(("i", 1), ("i", 0), ("i", DEVICE), ("i", 0))
    rivals = {"cuMemAlloc_v2": (), "cuMemCreate": (properties, 0), "cuMemAllocAsync": (0,)}
    for (symbol, rest), (name, size) in itertools.product(rivals.items(), [*sizes.items(), *zip(HUGE, HUGE)]):
        pool = new_pool(DEVICE, 0, HUGE[2])
        quietly("cuMemFreeAsync", made("cuMemAllocFromPoolAsync", MiB, pool, 0), 0)
        quietly("cuCtxSynchronize")
        print(f"beside an idle pool, {symbol}({name}) =", quietly(symbol, out(), size, *rest), reserved(pool))
        end_pool(pool, [])


def grant(pool, place, number, flags):
    return quietly("cuMemPoolSetAccess", pool, Bytes(("i", place), ("i", number), ("i", flags)), 1)


def access_rights():
    places = (DEVICE, 0), (DEVICE, 99), (HOST, 0), (HOST, 99), (HOST_NUMA, 0), (HOST_NUMA, 99), (4, 0), (0, 0), (9, 0)
    for home, place in itertools.product((DEVICE, HOST, HOST_NUMA), places):
        pool, said = new_pool(home), []
        for flags in (3, 1, 0, 4):
            answer = out()
            said += [f"{flags} = {grant(pool, *place, flags)}"]
            result = quietly("cuMemPoolGetAccess", answer, pool, Bytes(("i", place[0]), ("i", place[1])))
            said[-1] += f", then {result} {answer.read('i')}"
        print(f"pool at {home}, access for {place}:", "; ".join(said))
        end_pool(pool, [])


def each_host_pool(ask):
    for (place, handle_types), flags in itertools.product(((HOST, 0), (HOST_NUMA, 0), (HOST_NUMA, 1)), (0, READ_WRITE)):
        pool = new_pool(place, handle_types=handle_types)
        if flags:
            grant(pool, DEVICE, 0, flags)
        addresses = [made("cuMemAllocFromPoolAsync", size, pool, 0) for size in (1000, MiB)]
        quietly("cuCtxSynchronize")
        print(f"pool at {place} with handle types {handle_types} and device access {flags}:")
        ask(pool, *addresses)
        end_pool(pool, addresses)


def host_pool_queries():
    def ask(pool, _, address):
        def named(value):
            return "pool" if value == pool else f"{value - address:+}" if value >> 32 else value

        for attribute in (each for each in ATTRIBUTES if each != BUFFER_ID):
            one, among_many = out(), out()
            alone = quietly("cuPointerGetAttribute", one, attribute, address + 4)
            lists = Bytes(("i", attribute)), Bytes(("Q", among_many))
            together = quietly("cuPointerGetAttributes", 1, *lists, address + 4)
            print(f"  attribute {attribute} = {alone} {named(one.read())}, {together} {named(among_many.read())}")
        base, size, flags, pointer = out(), out(), out(), out()
        print("  range =", quietly("cuMemGetAddressRange_v2", base, size, address + 4), named(base.read()), size.read())
        print("  host flags =", quietly("cuMemHostGetFlags", flags, address), flags.read())
        print("  device pointer =", quietly("cuMemHostGetDevicePointer_v2", pointer, address, 0), named(pointer.read()))

    each_host_pool(ask)


def host_pool_copies():
    others = {
        "device": made("cuMemAlloc_v2", MiB),
        "pooled": made("cuMemAllocAsync", MiB, 0),
        "pinned": made("cuMemAllocHost_v2", MiB),
        "managed": made("cuMemAllocManaged", MiB, 1),
        "pageable": address_of(pageable),
    }
    symbols = "cuMemcpy", "cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2", "cuMemcpyDtoD_v2"

    def rows(to_type, to, from_type, source):
        sides = [("Q", 0), ("Q", 0), ("Q", from_type), ("Q", source), ("Q", source), ("Q", 0), ("Q", 32)]
        sides += [("Q", 0), ("Q", 0), ("Q", to_type), ("Q", to), ("Q", to), ("Q", 0), ("Q", 32)]
        return quietly("cuMemcpy2D_v2", Bytes(*sides, ("Q", 16), ("Q", 2)))

    def ask(_, twin, address):
        for name, other in {**others, "itself": twin}.items():
            for way, ends in (("to", (other, address)), ("from", (address, other))):
                lines = [quietly(symbol, *ends, 64) for symbol in symbols]
                boxes = [rows(to, ends[0], source, ends[1]) for to, source in itertools.product((1, 2, 4), repeat=2)]
                print(f"  {way} {name}:", *lines, "in 2D", *boxes)
        too_long = (
            quietly("cuMemcpy", others["device"], twin, 2000),
            quietly("cuMemcpy", others["pageable"], twin, 2000),
        )
        print("  past its end:", *too_long)
        print("  memset:", quietly("cuMemsetD8_v2", address, 1, 64), "wait:", quietly("cuCtxSynchronize"))

    each_host_pool(ask)


def fabric_handles():
    """On a machine with no IMEX channel. After a refused export the driver may crash at the pool's next use."""

    def create(place, handle_types):
        pool, address = out(), out()
        said = [quietly("cuMemPoolCreate", pool, Bytes(("i", 1), ("i", handle_types), ("i", place), ("i", 0)))]
        if not said[0]:
            said += ["allocation", quietly("cuMemAllocFromPoolAsync", address, MiB, pool.read(), 0)]
            said += ["its export", quietly("cuMemPoolExportPointer", out(), address.read())]
        print(f"place {place}, handle types {handle_types}:", *said)
        return pool.read()

    pools = [create(*kind) for kind in itertools.product((DEVICE, HOST, HOST_NUMA), (8, 9, 10, 16))]
    print("exports:", *(quietly("cuMemPoolExportToShareableHandle", out(), pools[0], kind, 0) for kind in (1, 8)))
    quietly("cuMemPoolDestroy", pools[0])


groups.run(at_the_maximum, beyond_the_card, access_rights, host_pool_queries, host_pool_copies, fabric_handles)
