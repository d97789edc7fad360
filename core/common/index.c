#include "core/common/index.h"

#include "core/common/heap.h"

#include <stdlib.h>

struct IndexSlot {
    uint64_t key, value;
};

static struct IndexSlot *slot_for(const Index *index, uint64_t key) {
    size_t mask = index->capacity - 1;
    size_t at = hash_word(hash_word(0, key), 0) & mask;
    while (index->slots[at].value && index->slots[at].key != key)
        at = (at + 1) & mask;
    return &index->slots[at];
}

uint64_t index_get(const Index *index, uint64_t key) {
    return index->capacity ? slot_for(index, key)->value : 0;
}

static void grow(Index *index) {
    Index larger = {.capacity = index->capacity ? 2 * index->capacity : 16, .count = index->count};
    larger.slots = heap_zeroed(larger.capacity * sizeof *larger.slots);
    for (size_t i = 0; i < index->capacity; i++)
        if (index->slots[i].value)
            *slot_for(&larger, index->slots[i].key) = index->slots[i];
    free(index->slots);
    *index = larger;
}

void index_put(Index *index, uint64_t key, uint64_t value) {
    if (2 * index->count >= index->capacity)
        grow(index);
    struct IndexSlot *slot = slot_for(index, key);
    index->count += !slot->value;
    *slot = (struct IndexSlot){key, value};
}

void index_clear(Index *index) {
    free(index->slots);
    *index = (Index){0};
}

uint64_t hash_text(uint64_t hash, const char *text) {
    do
        hash = hash_word(hash, (unsigned char)*text);
    while (*text++);
    return hash;
}

void *index_object(Index *index, uint64_t key, size_t size) {
    void *object = (void *)(uintptr_t)index_get(index, key);
    if (!object)
        index_put(index, key, (uintptr_t)(object = heap_zeroed(size)));
    return object;
}

void index_visit_objects(const Index *index, void (*visit)(void *object, void *context), void *context) {
    for (size_t i = 0; i < index->capacity; i++)
        if (index->slots[i].value)
            visit((void *)(uintptr_t)index->slots[i].value, context);
}

void index_free_objects(Index *index, void (*end)(void *object)) {
    for (size_t i = 0; i < index->capacity; i++) {
        void *object = (void *)(uintptr_t)index->slots[i].value;
        if (object && end)
            end(object);
        free(object);
    }
    index_clear(index);
}
