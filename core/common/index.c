#include "core/common/index.h"

#include "core/common/heap.h"

#define uthash_fatal(message) heap_exhausted()
#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)hash_word(hash_word(0, *(const uint64_t *)(key)), 0))
#include <stdbool.h>
#include <string.h>
#include <uthash.h>

typedef struct IndexEntry {
    uint64_t key, value;
    UT_hash_handle hh;
} IndexEntry;

static IndexEntry *find(const Index *index, uint64_t key) {
    IndexEntry *entry;
    HASH_FIND(hh, index->entries, &key, sizeof key, entry);
    return entry;
}

uint64_t index_get(const Index *index, uint64_t key) {
    const IndexEntry *entry = find(index, key);
    return entry ? entry->value : 0;
}

void index_put(Index *index, uint64_t key, uint64_t value) {
    IndexEntry *entry = find(index, key);
    if (!entry) {
        entry = heap_zeroed(sizeof *entry);
        entry->key = key;
        HASH_ADD(hh, index->entries, key, sizeof key, entry);
        index->count++;
    }
    entry->value = value;
}

uint64_t index_take(Index *index, uint64_t key) {
    IndexEntry *entry = find(index, key);
    if (!entry)
        return 0;
    uint64_t value = entry->value;
    HASH_DELETE(hh, index->entries, entry);
    index->count--;
    free(entry);
    return value;
}

void index_clear(Index *index) {
    IndexEntry *entry = index->entries;
    HASH_CLEAR(hh, index->entries);
    for (IndexEntry *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
    index->count = 0;
}

void *index_object(Index *index, uint64_t key, size_t size) {
    void *object = index_find_object(index, key);
    if (!object) {
        object = heap_zeroed(size);
        index_put(index, key, (uintptr_t)object);
    }
    return object;
}

void *index_next_object(const Index *index, const IndexEntry **at) {
    do
        *at = *at ? (*at)->hh.next : index->entries;
    while (*at && !(*at)->value);
    return *at ? (void *)(uintptr_t)(*at)->value : NULL;
}

void index_free_objects(Index *index, void (*end)(void *object)) {
    for (const IndexEntry *entry = index->entries; entry; entry = entry->hh.next) {
        void *object = (void *)(uintptr_t)entry->value;
        if (end)
            end(object);
        free(object);
    }
    index_clear(index);
}

uint64_t hash_text(uint64_t hash, const char *text) {
    do
        hash = hash_word(hash, (unsigned char)*text);
    while (*text++);
    return hash;
}

uint64_t hash_text_without_numbers(uint64_t hash, const char *text) {
    while (*text) {
        bool is_number = *text >= '0' && *text <= '9';
        if (!is_number)
            hash = hash_word(hash, (unsigned char)*text);
        text += is_number ? strspn(text, "0123456789abcdefx.") : 1;
    }
    return hash;
}
