/* Return addresses to functions, files and lines, from the symbol and line tables of the files on this machine. */
#pragma once

#include "core/stacks/capture.h"
#include "core/stacks/frame.h"

typedef struct Symbols Symbols;

Symbols *symbols_create(void);

/* Fills in a frame for each function at each address, innermost first, and returns how many. Their text lasts as long
 * as `symbols`. */
size_t symbols_resolve_stack(Symbols *symbols, const CodeAddress *addresses, size_t count,
                             Frame frames[STACK_MAX_SOURCE_FRAMES]);

/* A number that changes when the file is built from other sources: a hash of its build id, or else of its size. */
uint64_t symbols_build_of(Symbols *symbols, const char *path);

void symbols_destroy(Symbols *symbols);

/* A C++ symbol as its source spells it; any other name as it is. The caller frees it. */
char *symbols_demangle(const char *name);
