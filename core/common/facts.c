#include "core/common/facts.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/numbers.h"
#include "core/common/secrets.h"
#include "core/common/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

FactKey fact_of(FactFamily family, const char *name) {
    FactKey key;
    snprintf(key.name, sizeof key.name, "%s%s", family.prefix, name);
    return key;
}

const char *fact_name_in(FactFamily family, const char *key) {
    return text_starts_with(key, family.prefix) ? key + strlen(family.prefix) : NULL;
}

FactKey fact_named(const char *key) {
    return fact_of((FactFamily){""}, key);
}

bool fact_is(const Fact *fact, FactKey key) {
    return !strcmp(fact->key, key.name);
}

bool fact_is_shareable(const Fact *fact) {
#define NAME_OF_KEY(name, text) text,
    static const char *const keys[] = {EACH_SHAREABLE_FACT(NAME_OF_KEY)};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!strcmp(fact->key, keys[i]))
            return true;
    return fact_name_in(FACTS_OF_GPUS, fact->key);
}

static Fact *find(const Facts *facts, FactKey key) {
    uint64_t hash = hash_text(0, key.name);
    for (size_t i = 0; i < facts->count; i++)
        if (facts->items[i].hash == hash && fact_is(&facts->items[i], key))
            return &facts->items[i];
    return NULL;
}

void facts_set(Facts *facts, FactKey key, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *value = heap_format_list(format, arguments);
    va_end(arguments);
    Fact *fact = find(facts, key);
    if (fact) {
        free(fact->value);
        fact->value = value;
    } else {
        APPEND(facts->items, facts->count) = (Fact){heap_copy(key.name), value, hash_text(0, key.name)};
    }
}

char *fact_masked(FactKey key, const char *value) {
    bool quotes = !strcmp(key.name, FACT_COMMAND.name) || fact_name_in(FACTS_OF_ENVIRONMENT, key.name) ||
                  fact_name_in(FACTS_OF_DOUBTS, key.name);
    return quotes ? secrets_masked(value) : heap_copy(value);
}

void facts_set_masked(Facts *facts, FactKey key, const char *value) {
    OWNED char *masked = fact_masked(key, value);
    facts_set(facts, key, "%s", masked);
}

const char *facts_text(const Facts *facts, FactKey key) {
    const Fact *fact = find(facts, key);
    return fact ? fact->value : "";
}

uint64_t facts_number(const Facts *facts, FactKey key) {
    uint64_t number;
    return parse_count(facts_text(facts, key), &number) ? number : 0;
}

const char *facts_of_gpu(const Facts *facts, uint64_t ordinal, const char *what) {
    OWNED char *name = heap_format("%" PRIu64 ".%s", ordinal, what);
    return facts_text(facts, fact_of(FACTS_OF_GPUS, name));
}

void facts_add_all(Facts *facts, const Facts *more) {
    for (size_t i = 0; i < more->count; i++)
        facts_set(facts, fact_named(more->items[i].key), "%s", more->items[i].value);
}

void facts_free(Facts *facts) {
    for (size_t i = 0; i < facts->count; i++) {
        free(facts->items[i].key);
        free(facts->items[i].value);
    }
    free(facts->items);
    *facts = (Facts){0};
}
