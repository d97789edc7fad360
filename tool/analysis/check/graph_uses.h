/* Private to check: what each node of each graph uses, from its capture or its adding to the launches.
 *
 * A trace does not hold the calls that list a graph's nodes. So it cannot tell which node a handle stands for that the
 * program has got that way: one of a capture, of a clone or of a child graph. Changes of those are only counted. */
#pragma once

#include "tool/analysis/check/uses.h"

/* One process's. Starts zeroed. */
typedef struct {
    Index of_capture, of_graph, of_executable;
    uint64_t stray_changes[WORK_SORTS]; /* Of nodes whose graph is not known. */
    Index freed_at;                     /* From an address that a graph allocates to the last call that freed it. */
    Index gone_since;                   /* The same, until a launch allocates it again. */
} GraphUses;

/* Takes in a successful call, with the uses that it names. */
void graph_uses_follow(Walk *walk, const MemoryUses *named);

/* For a graph's launch. The first adds what it uses. The second gives the call that put an allocation into it which
 * its last launch has left live; or 0. */
void graph_uses_launch(Walk *walk, MemoryUses *list);
uint64_t graph_uses_find_unfreed(const Walk *walk, uint64_t *last_launch);

/* For a call that names a graph: adds what its copies use, unless any of them may have been changed. */
void graph_uses_list_copies(const Walk *walk, MemoryUses *list);

void graph_uses_clear(GraphUses *graphs);
