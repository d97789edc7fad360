/* Gives a program the names of NVIDIA's libraries that the simulated ones lack, before the loader looks for them.
 *
 * PyTorch 2.16, for example, links to ncclCommResume. Its libtorch_cuda.so needs libnccl.so.2, which the simulator's
 * has taken, so the loader never opens the program's own copy, and would stop at an undefined symbol. This library
 * follows libtorch_cuda.so's RPATH to that copy, and gives a spare symbol to each of its names that nothing defines.
 * A program whose copy is older than its code, or is not on this machine, gets the names that it links to.
 *
 * That happens at two moments: when the program starts, with all its libraries mapped but not yet relocated; and before
 * each dlopen, from the files that are about to be loaded.
 *
 * LD_AUDIT would tell of both. But up to glibc 2.36 at least, it leaves a program's first libraries under 2 KiB of
 * static thread-local storage, and jemalloc or a sanitizer then cannot load. */
#pragma once

#include "core/session/simulated_libraries.h"

/* Neither of these may run twice at once. */
void names_prepare_start(void);

/* `caller` is the address that calls dlopen. Returns the simulated library that takes the place of what `name` leads
 * to, or NULL. With `only_asks`, as for RTLD_NOLOAD, no file is about to be loaded. */
const SimulatedLibrary *names_prepare_dlopen(const char *name, bool only_asks, const void *caller);

/* The first copy that the program would have loaded, or NULL. */
const char *names_own_copy(SimulatedLibraryId library);
