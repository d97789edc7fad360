/* Private to check: the memory that a call's work touches. That of a captured call or a node is touched at each launch
 * of its graph. */
#pragma once

#include "tool/analysis/check/findings.h"

typedef enum {
    USE_BY_COPY,
    USE_BY_POINTER, /* A kernel's parameter that is proven to be one. */
    USE_BY_WORD,    /* Any other, which may be a number by chance. */

    /* Only in graphs. */
    USE_ALLOCATES,
    USE_FREES,
    USE_UNKNOWN /* A kernel that may touch anything. */
} UseKind;

typedef struct MemoryUse {
    UseKind kind;
    uint64_t address;
    uint64_t seq;  /* The call that names it. */
    uint64_t node; /* 0 unless the program has a handle with which to change it. */
    uint32_t parameter;
    bool is_unread; /* Of USE_UNKNOWN: some of the kernel's own parameters could not be read. */
    bool is_unsure; /* It may be the end of another range, or may have been changed by a call that is not recorded. */
} MemoryUse;

/* Starts zeroed. */
typedef struct {
    MemoryUse *items;
    size_t count;
    uint64_t last_launch; /* Of an executable graph. */
} MemoryUses;

/* One process's. Starts zeroed. */
typedef struct {
    Index of_capture, of_graph, of_executable;
    Index freed_at;   /* From an address that a graph allocates to the last call that freed it. */
    Index gone_since; /* The same, until a launch allocates it again. */
    uint64_t last_lookup;
} GraphUses;

static inline bool use_is_proven(const MemoryUse *use) {
    return use->kind == USE_BY_COPY || use->kind == USE_BY_POINTER;
}

void graph_uses_clear(GraphUses *graphs);

/* Fills in the walk's, before any rule sees a successful call. */
void uses_find(Walk *walk);

/* What is live at an address; or the graph's memory that is there whenever a launch has allocated it. Or NULL. */
Resource *uses_memory_at(const Walk *walk, uint64_t address);

/* The subject of a sentence about it, which the caller frees; and the details that it needs. */
char *uses_describe(const Walk *walk, const MemoryUse *use);
void uses_add_origin(const Walk *walk, const MemoryUse *use, Finding *finding);

/* For a graph's launch: the call that put an allocation into it which its last launch has left live; or 0. */
uint64_t uses_find_unfreed(const Walk *walk, uint64_t *last_launch);
