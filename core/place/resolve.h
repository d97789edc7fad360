/* From a stack as it leaves the program to one whose frames have names and meanings. Never inside the program. */
#pragma once

#include "core/common/facts.h"
#include "core/place/place.h"
#include "core/stacks/symbols.h"

/* False if it is empty, or the program has written over it. */
bool stack_resolve(Symbols *symbols, const PackedStack *packed, OwnCode *own, Stack *stack);

/* The same, as a fact in the form of stored.h. */
void stack_describe(Symbols *symbols, const PackedStack *packed, const char *own_globs, FactKey key, Facts *facts);
