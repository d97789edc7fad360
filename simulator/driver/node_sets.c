#include "core/common/heap.h"
#include "simulator/driver/graphs.h"

#include <stdlib.h>

bool node_set_has(const NodeSet *set, const Node *node) {
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i] == node)
            return true;
    return false;
}

void node_set_add(NodeSet *set, Node *node) {
    APPEND(set->items, set->count) = node;
}

void node_set_merge(NodeSet *set, const NodeSet *other) {
    for (size_t i = 0; i < other->count; i++)
        if (!node_set_has(set, other->items[i]))
            node_set_add(set, other->items[i]);
}

void node_set_clear(NodeSet *set) {
    free(set->items);
    *set = (NodeSet){0};
}
