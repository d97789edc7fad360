/* Lua source, and other text, as editors save it. */
#pragma once

#include "core/common/problem.h"

/* The file as UTF-8 without a byte-order mark or #! line, or NULL. `what` is for errors. The caller frees it. */
char *text_file_read(const char *path, const char *what, Problem *problem);

/* For a list with one item a line and comments after #. `take` gets each item without the blanks around it. */
typedef bool LineTaker(char *line, void *context, Problem *problem);
bool text_file_read_lines(const char *path, const char *what, LineTaker *take, void *context, Problem *problem);

/* Splits off the first word, or "". */
const char *text_file_next_word(char **line);
