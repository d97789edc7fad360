/* Named values that describe a run and its machine, in the order in which they were first set. */
#pragma once

#include "core/common/fact_keys.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *key, *value;
    uint64_t
        hash; /* Of the key. A GPU has hundreds of keys that begin alike, and each case of a sweep reads them all. */
} Fact;

/* Starts zeroed. */
typedef struct {
    Fact *items;
    size_t count;
} Facts;

void facts_set(Facts *facts, FactKey key, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* A value that quotes the program, its command or its variables, without its secrets. The caller frees the second. */
void facts_set_masked(Facts *facts, FactKey key, const char *value);
char *fact_masked(FactKey key, const char *value);

/* "" and 0 for a key that is not there. */
const char *facts_text(const Facts *facts, FactKey key);
uint64_t facts_number(const Facts *facts, FactKey key);

/* The fact "gpu.ORDINAL.WHAT". */
const char *facts_of_gpu(const Facts *facts, uint64_t ordinal, const char *what);

FactKey fact_of(FactFamily family, const char *name);

/* The rest of the key, or NULL if that is not of the family. */
const char *fact_name_in(FactFamily family, const char *key);

/* Only for a key that was read from elsewhere. */
FactKey fact_named(const char *key);

bool fact_is(const Fact *fact, FactKey key);
bool fact_is_shareable(const Fact *fact);

void facts_add_all(Facts *facts, const Facts *more);
void facts_free(Facts *facts);
