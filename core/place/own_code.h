/* Whose code each frame is in. */
#pragma once

#include "core/common/index.h"
#include "core/place/libraries.h"
#include "core/stacks/frame.h"

/* What counts as own code, and the answers so far. Set the first two, which must last as long, and zero the rest. */
typedef struct OwnCode {
    const char *globs;          /* A line for each --own. */
    const char *working_folder; /* Only for the names of sites, and otherwise NULL. */
    Index files, functions;
} OwnCode;

/* Fills in each frame's meaning, and finds the site. */
void own_code_mark(OwnCode *own, Stack *stack);
void own_code_forget(OwnCode *own);

/* This allocates nothing. */
bool source_is_own(const char *path, const char *own_globs);

/* Python code that is in no file, such as "<string>". It belongs to whoever runs it. */
bool source_is_generated(const char *path);

/* Where the name of a Python package begins in the path of one of its files, or NULL. It ends at a slash or a dot. */
const char *package_in_path(const char *path);
