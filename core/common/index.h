/* A map from 64-bit keys to 64-bit values, kept in uthash. A zeroed Index is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    struct IndexEntry *entries;
    size_t count;
} Index;

/* The key's value, or 0. The second also removes the key. */
uint64_t index_get(const Index *index, uint64_t key);
uint64_t index_take(Index *index, uint64_t key);

void index_put(Index *index, uint64_t key, uint64_t value);
void index_clear(Index *index);

/* The rest is for an index of heap objects. This gives the key's, or NULL. */
static inline void *index_find_object(const Index *index, uint64_t key) {
    return (void *)(uintptr_t)index_get(index, key);
}

/* The key's object, which is made and zeroed if there is none yet. */
void *index_object(Index *index, uint64_t key, size_t size);

/* The next object in the order in which they were added, or NULL. `at` starts as NULL. A value of 0 is passed over. */
void *index_next_object(const Index *index, const struct IndexEntry **at);

// NOLINTBEGIN(bugprone-macro-parentheses): the first two make a declaration.
#define FOR_EACH_OBJECT(type, name, index)                                                                             \
    for (const struct IndexEntry *name##_at = NULL, **name##_once = &name##_at; name##_once; name##_once = NULL)       \
        for (type * name; (name = index_next_object(index, &name##_at));)
// NOLINTEND(bugprone-macro-parentheses)

/* `end` may be NULL. */
void index_free_objects(Index *index, void (*end)(void *object));

static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 29);
}

/* A number in [0, 1) that depends on nothing but the three given. */
static inline double hash_chance(uint64_t seed, uint64_t stream, uint64_t count) {
    uint64_t hash = hash_word(hash_word(hash_word(hash_word(1, seed), stream), count), 0);
    return (double)(hash_word(hash, 0) >> 11) * 0x1p-53;
}

uint64_t hash_text(uint64_t hash, const char *text);

/* For messages that differ only in their sizes, addresses, pids and times. */
uint64_t hash_text_without_numbers(uint64_t hash, const char *text);
