#include "core/place/resolve.h"

#include "core/common/heap.h"
#include "core/place/stored.h"

bool stack_resolve(Symbols *symbols, const PackedStack *packed, OwnCode *own, Stack *stack) {
    stack->count = stack->site = 0;
    if (packed_is_sound(packed))
        symbols_resolve_stack(symbols, packed, stack);
    own_code_mark(own, stack);
    return stack->count;
}

void stack_describe(Symbols *symbols, const PackedStack *packed, const char *own_globs, FactKey key, Facts *facts) {
    OwnCode own = {.globs = own_globs};
    Stack stack;
    OWNED char *stored = stack_resolve(symbols, packed, &own, &stack) ? stored_stack_write(&stack) : NULL;
    if (stored)
        facts_set(facts, key, "%s", stored);
    own_code_forget(&own);
}
