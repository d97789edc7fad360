/* Return addresses to functions, files and lines, from the symbol and line tables of the files on this machine. */
#pragma once

#include "core/stacks/packed.h"

typedef struct Symbols Symbols;

Symbols *symbols_create(bool (*needs_lines)(const char *path));

/* A descriptor of the root folder as the program sees it, which may have files that it has built itself; or 0. */
void symbols_set_root(Symbols *symbols, int root);

/* The stack's text lasts as long as both `symbols` and `packed`. */
void symbols_resolve_stack(Symbols *symbols, const PackedStack *packed, Stack *stack);

/* A number that changes when the file is built from other sources: a hash of its build id, or else of its size. */
uint64_t symbols_build_of(void *symbols, const char *path);

void symbols_destroy(Symbols *symbols);

/* A C++ symbol as its source spells it; any other name as it is. The caller frees it. */
char *symbols_demangle(const char *name);
