/* An executable or a library, as its dynamic section describes it: one that is loaded, or a file. */
#pragma once

#include "simulator/loader/bare.h"

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* DT_GNU_HASH: the header of a Bloom filter, the buckets, and a hash for each symbol from `first_symbol` on. The lowest
 * bit of a hash ends a bucket's chain. */
typedef struct {
    uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
    uint64_t bloom[];
} HashTable;

static inline uint32_t *hash_table_buckets(const HashTable *table) {
    return (uint32_t *)(table->bloom + table->bloom_words);
}

static inline uint32_t *hash_table_entry(const HashTable *table, size_t symbol) {
    return hash_table_buckets(table) + table->bucket_count + (symbol - table->first_symbol);
}

uint32_t hash_of_name(const char *name);

typedef struct ElfObject {
    const char *path;
    const char *soname; /* Or the file's name, if it has none. */
    const char *rpath, *runpath;
    const struct ElfObject *needed_by; /* The first that did, or NULL. */
    ElfW(Addr) base;
    const ElfW(Dyn) * dynamic;
    const char *strings;
    ElfW(Sym) * symbols;
    HashTable *hashes;
    const Elf32_Word *old_hashes;
    MappedFile file; /* Only if it is not loaded. */
} ElfObject;

ElfObject elf_object_loaded(const char *path, ElfW(Addr) base, const ElfW(Dyn) * dynamic);

/* False unless the file is a whole library for this processor. Otherwise the caller unmaps `file`. */
bool elf_object_open(ElfObject *object, const char *path);

/* The name of each library that it needs, and then NULL. `at` begins as 0. */
const char *elf_object_next_needed(const ElfObject *object, size_t *at);

/* Each of cufault's libraries that takes the name of one of NVIDIA's depends on one whose name says so. */
bool elf_object_is_cufaults(const ElfObject *object);

size_t elf_object_symbol_count(const ElfObject *object);
bool elf_object_defines(const ElfObject *object, const char *name);
