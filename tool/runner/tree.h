/* Every process below this one. Since cufault is a subreaper, that includes those that have left their parents. */
#pragma once

#include <stddef.h>

/* The caller frees the list. `count` starts as 0. */
int *tree_below(int root, size_t *count);
int tree_parent_of(int pid);

void tree_signal(int number);

/* Kills them, and returns when none is left. */
void tree_end(void);
