/* This library exports spare symbols, which get their names while the program runs. */
#pragma once

#include "core/session/simulated_libraries.h"
#include "simulator/loader/elf_object.h"

/* From now on the loader finds `name` in `self`, which is this library: as a function that returns the NOT_SUPPORTED
 * of `library`; or, if `like` is a variable, as one of that size that holds zeros. Once the spares have run out this
 * does nothing, and the loader reports the name as undefined. */
void spares_define(const ElfObject *self, const char *name, const ElfW(Sym) * like, const SimulatedLibrary *library);

/* Call this after the last of several such definitions. */
void spares_finish(const ElfObject *self);
