#include "core/common/facts.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/secrets.h"
#include "core/common/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static Fact *find(const Facts *facts, const char *key) {
    for (size_t i = 0; i < facts->count; i++)
        if (!strcmp(facts->items[i].key, key))
            return &facts->items[i];
    return NULL;
}

void facts_set(Facts *facts, const char *key, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *value = heap_format_list(format, arguments);
    va_end(arguments);
    Fact *fact = find(facts, key);
    if (fact) {
        free(fact->value);
        fact->value = value;
    } else {
        APPEND(facts->items, facts->count) = (Fact){heap_copy(key), value};
    }
}

char *fact_masked(const char *key, const char *value) {
    bool quotes = !strcmp(key, "command") || text_starts_with(key, "env.") || text_starts_with(key, "doubt.");
    return quotes ? secrets_masked(value) : heap_copy(value);
}

void facts_set_masked(Facts *facts, const char *key, const char *value) {
    OWNED char *masked = fact_masked(key, value);
    facts_set(facts, key, "%s", masked);
}

const char *facts_text(const Facts *facts, const char *key) {
    const Fact *fact = find(facts, key);
    return fact ? fact->value : "";
}

uint64_t facts_number(const Facts *facts, const char *key) {
    uint64_t number;
    return parse_count(facts_text(facts, key), &number) ? number : 0;
}

const char *facts_of_gpu(const Facts *facts, uint64_t ordinal, const char *what) {
    OWNED char *key = heap_format("gpu.%" PRIu64 ".%s", ordinal, what);
    return facts_text(facts, key);
}

void facts_add_all(Facts *facts, const Facts *more) {
    for (size_t i = 0; i < more->count; i++)
        facts_set(facts, more->items[i].key, "%s", more->items[i].value);
}

void facts_free(Facts *facts) {
    for (size_t i = 0; i < facts->count; i++) {
        free(facts->items[i].key);
        free(facts->items[i].value);
    }
    free(facts->items);
    *facts = (Facts){0};
}
