/* Whether a user's glob fits: in a Lua filter, --stack, a suppression, an accept line or --own. */
#pragma once

#include "core/stacks/frame.h"

/* A glob fits a whole path or a file's name. One with a slash also fits any end of the path, as bert/model.py does. For
 * --own, a folder stands for all that is in it; elsewhere `main` would fit every file under a folder of that name. */
typedef enum { FILE_ONLY, FILE_OR_FOLDER } PathMatch;

/* A library also goes by the target of the link that it was loaded through, if this machine has that link. */
bool glob_fits_path(const char *glob, const char *path, PathMatch match);
bool glob_fits_library(const char *glob, const char *path, PathMatch match);

/* Its function, its file, "FILE:LINE" or its library. */
bool glob_fits_frame(const char *glob, const Frame *frame);

/* A method has its class in its name only from Python 3.11 on, so a glob may leave that out. */
const char *function_without_class(const char *function);

/* Whether the globs fit a frame each, in order from the innermost outwards. */
bool globs_fit_stack(char *const *globs, size_t glob_count, const Stack *stack);

/* Globs for the innermost few functions and then the own one, which outlive an edit. The caller frees each. */
size_t globs_for_stack(const Stack *stack, char **globs, size_t most);
