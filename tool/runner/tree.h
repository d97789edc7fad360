/* Every process below this one. Since cufault is a subreaper, that includes those that have left their parents. */
#pragma once

void tree_signal(int number);

/* Kills them, and returns when none is left. */
void tree_end(void);
