/* Named values that describe a run and its machine, in the order in which they were first set. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *key, *value;
} Fact;

/* Starts zeroed. */
typedef struct {
    Fact *items;
    size_t count;
} Facts;

void facts_set(Facts *facts, const char *key, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* A value that quotes the program, its command or its variables, without its secrets. The caller frees the second. */
void facts_set_masked(Facts *facts, const char *key, const char *value);
char *fact_masked(const char *key, const char *value);

/* "" and 0 for a key that is not there. */
const char *facts_text(const Facts *facts, const char *key);
uint64_t facts_number(const Facts *facts, const char *key);

/* The fact "gpu.ORDINAL.WHAT". */
const char *facts_of_gpu(const Facts *facts, uint64_t ordinal, const char *what);

void facts_add_all(Facts *facts, const Facts *more);
void facts_free(Facts *facts);
